//! What a compute kernel did, in a form that any thread can carry out.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use tt_kernel_ir::{DataFormat, PackMode, TILE_SIDE, TileOp};
use tt_tile_math::{Inputs, Slot, Tile, Unit};

use crate::memory::Page;

/// DST between two parts of one `acquire`, which different threads may run.
pub(crate) type SavedDst = Arc<OnceLock<Vec<Slot>>>;

/// A page with its format.
#[derive(Clone)]
pub(crate) struct Operand<'p>(pub DataFormat, pub Cow<'p, Page>);

impl Operand<'_> {
    fn tile(&self) -> Tile<'_> {
        Tile { format: self.0, bytes: self.1.bytes() }
    }
}

pub(crate) enum Operands<'p> {
    Tile(Operand<'p>),
    Tiles(Operand<'p>, Operand<'p>),
    Other(Inputs<'static>),
}

pub(crate) enum Step<'p> {
    /// Starts a kernel's turn with DST blank, or as it was saved.
    Begin(Unit, Option<SavedDst>),
    /// Saves this many slots.
    Save(usize, SavedDst),
    Apply(TileOp, usize, Operands<'p>),
    Matmul {
        a: Vec<Operand<'p>>,
        b: Vec<Operand<'p>>,
        rows: usize,
        columns: usize,
        transposed: bool,
    },
    /// `onto` is what the page held, for an accumulating pack.
    Pack {
        slot: usize,
        mode: PackMode,
        onto: Option<Cow<'p, Page>>,
        to: Operand<'p>,
    },
    Tilize {
        rows: Vec<Operand<'p>>,
        tiles: Vec<Operand<'p>>,
    },
    Untilize {
        tiles: Vec<Operand<'p>>,
        rows: Vec<Operand<'p>>,
    },
}

impl Step<'_> {
    /// Starts fetching its tiles into the host's cache. Done for a whole batch, the misses overlap.
    pub(super) fn warm(&self) {
        let operands = match self {
            Self::Apply(_, _, Operands::Tile(a)) => [Some(a), None],
            Self::Apply(_, _, Operands::Tiles(a, b)) => [Some(a), Some(b)],
            _ => return,
        };
        for Operand(_, page) in operands.into_iter().flatten().filter(|operand| operand.1.is_ready()) {
            std::hint::black_box(page.bytes()[0]);
        }
    }

    /// Roughly the host's time for it, in tenths of a microsecond.
    pub(super) fn cost(&self) -> usize {
        const PRODUCT: usize = 50;
        match self {
            Self::Begin(..) | Self::Save(..) => 1,
            Self::Apply(TileOp::Matmul | TileOp::MatmulTransposed, ..) => PRODUCT,
            Self::Apply(..) | Self::Pack { .. } => 5,
            Self::Matmul { a, columns, .. } => a.len() * columns * PRODUCT,
            Self::Tilize { tiles, .. } | Self::Untilize { tiles, .. } => tiles.len() * 10,
        }
    }
}

/// The DST registers of one host thread.
pub(super) struct Worker {
    unit: Option<Unit>,
    dst: Vec<Slot>,
}

/// The most slots that any mode of DST has.
const MAX_SLOTS: usize = 16;

fn tiles<'a>(operands: &'a [Operand<'_>]) -> Vec<Tile<'a>> {
    operands.iter().map(Operand::tile).collect()
}

impl Worker {
    pub fn new() -> Self {
        Self { unit: None, dst: Vec::new() }
    }

    /// Carries out a step. It blocks while another thread is still computing a page that the step reads.
    pub fn run(&mut self, step: Step<'_>) {
        let dst = &mut self.dst;
        match (step, self.unit) {
            (Step::Begin(unit, saved), _) => {
                self.unit = Some(unit);
                dst.resize_with(MAX_SLOTS, Slot::default);
                dst.iter_mut().for_each(Slot::clear);
                dst.iter_mut()
                    .zip(saved.iter().flat_map(|saved| saved.wait()))
                    .for_each(|(slot, saved)| slot.clone_from(saved));
            }
            (Step::Save(slots, saved), _) => _ = saved.get_or_init(|| dst[..slots].to_vec()),
            (_, None) => unreachable!("a kernel's steps start with `Begin`"),
            (Step::Apply(op, slot, operands), Some(unit)) => {
                let inputs = match &operands {
                    Operands::Tile(a) => Inputs::Tile(a.tile()),
                    Operands::Tiles(a, b) => Inputs::Tiles(a.tile(), b.tile()),
                    Operands::Other(inputs) => *inputs,
                };
                unit.apply(op, dst, slot, inputs);
            }
            (Step::Matmul { a, b, rows, columns, transposed }, Some(unit)) => {
                unit.matmul_block(dst, &tiles(&a), &tiles(&b), rows, a.len() / rows, columns, transposed);
            }
            (Step::Pack { slot, mode, onto, to: Operand(format, page) }, Some(unit)) => {
                let mut bytes = onto.map_or_else(|| blank(format.tile_bytes()), |old| old.bytes().into());
                unit.pack(&dst[slot], format, mode, &mut bytes);
                page.fill(bytes);
            }
            (Step::Tilize { rows, tiles }, Some(unit)) => {
                let bytes: Vec<_> = rows.iter().map(|row| row.1.bytes()).collect();
                for (column, Operand(format, page)) in tiles.into_iter().enumerate() {
                    let mut tile = blank(format.tile_bytes());
                    unit.tilize(&bytes, rows[0].0, column, format, &mut tile);
                    page.fill(tile);
                }
            }
            (Step::Untilize { tiles: from, rows }, Some(unit)) => {
                let format = rows[0].0;
                let mut bytes = vec![blank(from.len() as u32 * format.tile_bytes() / TILE_SIDE); rows.len()];
                unit.untilize(&tiles(&from), format, &mut bytes.iter_mut().map(|row| &mut row[..]).collect::<Vec<_>>());
                rows.iter().zip(bytes).for_each(|(row, bytes)| row.1.fill(bytes));
            }
        }
    }
}

fn blank(bytes: u32) -> Box<[u8]> {
    vec![0; bytes as usize].into()
}
