//! What a compute kernel did, in a form that any thread can carry out.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use tt_kernel_ir::ir::{Sort, VectorInput};
use tt_kernel_ir::{DataFormat, PackMode, TILE_SIDE, TileOp};
use tt_tile_math::{Inputs, Slot, Tile, Unit, narrow_tile, prefetch, widen_tile};
use tt_vector::__private::Routine;

use super::check::{Check, Finding, Subject};
use crate::memory::{Blank, Page};

/// DST between two parts of one `acquire`, which different threads may run.
pub(crate) type SavedDst = Arc<OnceLock<Vec<Slot>>>;

/// A page with its format, and with its rows if it is a short tile.
#[derive(Clone)]
pub(crate) struct TileOperand<'p>(pub DataFormat, pub Cow<'p, Page>, pub Option<u32>);

impl TileOperand<'_> {
    /// Makes a full tile of a short one.
    #[inline]
    pub(super) fn widen(&mut self) {
        if let Some(rows) = self.2.take() {
            self.1 = Cow::Owned(Page::from_bytes(widen_tile(self.0, rows, self.1.bytes())));
        }
    }

    pub(super) fn tile(&self) -> Tile<'_> {
        Tile { format: self.0, bytes: self.1.bytes() }
    }
}

/// A page to pack to, with the same.
pub(crate) struct Target(pub DataFormat, pub Blank, pub Option<u32>);

pub(crate) enum Operands<'p> {
    Tile(TileOperand<'p>),
    Tiles(TileOperand<'p>, TileOperand<'p>),
    Other(Inputs<'static>),
}

pub(crate) enum Step<'p> {
    /// Starts a kernel's turn with DST blank, or as it was saved.
    Begin(Unit, Option<SavedDst>),
    /// Saves this many slots.
    Save(usize, SavedDst),
    Check(Subject<'p>, Check),
    Apply(TileOp, usize, Operands<'p>),
    Vector {
        routine: &'static Routine,
        inputs: Vec<VectorInput<u32>>,
        outputs: Vec<u32>,
    },
    Sort(Sort<bool>),
    Matmul {
        a: Vec<TileOperand<'p>>,
        b: Vec<TileOperand<'p>>,
        rows: usize,
        columns: usize,
        transposed: bool,
    },
    /// `onto` is what the page held, for an accumulating pack.
    Pack {
        slot: usize,
        mode: PackMode,
        onto: Option<Cow<'p, Page>>,
        to: Target,
    },
    PackRows {
        slots: usize,
        rows: Vec<Target>,
    },
    Tilize {
        rows: Vec<TileOperand<'p>>,
        tiles: Vec<Target>,
    },
    Untilize {
        tiles: Vec<TileOperand<'p>>,
        rows: Vec<Target>,
    },
}

impl Step<'_> {
    /// Shows `visit` each page of a light step, which takes less time than fetching them does.
    fn visit_pages(&self, mut visit: impl FnMut(&[u8])) {
        match self {
            Self::Apply(_, _, Operands::Tile(a)) => visit(a.1.bytes_so_far()),
            Self::Apply(_, _, Operands::Tiles(a, b)) => {
                visit(a.1.bytes_so_far());
                visit(b.1.bytes_so_far());
            }
            Self::Pack { to, .. } => visit(to.1.room()),
            Self::Apply(_, _, Operands::Other(_))
            | Self::Begin(..)
            | Self::Save(..)
            | Self::Check(..)
            | Self::Vector { .. }
            | Self::Sort(_)
            | Self::Matmul { .. }
            | Self::PackRows { .. }
            | Self::Tilize { .. }
            | Self::Untilize { .. } => {}
        }
    }

    /// Roughly the host's time for it, in tenths of a microsecond.
    pub(super) fn cost(&self) -> usize {
        const PRODUCT: usize = 50;
        const LAYOUT_CHANGE: usize = 10;
        match self {
            Self::Begin(..) | Self::Save(..) | Self::Check(..) => 1,
            Self::Apply(TileOp::Matmul | TileOp::MatmulTransposed, ..) => PRODUCT,
            Self::Vector { routine, .. } => routine.cycles() as usize / 32,
            Self::Apply(..) | Self::Pack { .. } => 5,
            Self::Matmul { a, columns, .. } => a.len() * columns * PRODUCT,
            Self::Sort(Sort::Columns { .. }) => 6 * PRODUCT,
            Self::Sort(Sort::Pairs) => PRODUCT,
            Self::PackRows { slots, .. } => slots * LAYOUT_CHANGE,
            Self::Tilize { tiles, .. } => tiles.len() * LAYOUT_CHANGE,
            Self::Untilize { tiles, .. } => tiles.len() * LAYOUT_CHANGE,
        }
    }
}

/// The DST registers of one host thread.
pub(super) struct Worker {
    unit: Option<Unit>,
    dst: Vec<Slot>,
    /// The first of its checks that failed.
    pub finding: Option<Finding>,
}

/// The steps between the one that runs and the one whose pages are fetched.
const LOOKAHEAD: usize = 2;
/// The most slots that any mode of DST has.
const MAX_SLOTS: usize = 16;

fn tiles<'a>(operands: &'a [TileOperand<'_>]) -> Vec<Tile<'a>> {
    operands.iter().map(TileOperand::tile).collect()
}

impl Worker {
    pub fn new() -> Self {
        Self { unit: None, dst: Vec::new(), finding: None }
    }

    /// Carries out a batch, and leaves it empty.
    pub fn run_all(&mut self, batch: &mut Vec<Step<'_>>) {
        // First where the pages are, all together so that the misses overlap, and then each page just ahead of its use.
        for step in batch.iter() {
            step.visit_pages(|page| prefetch(&page[..page.len().min(1)]));
        }
        let mut steps = batch.drain(..);
        while let Some(step) = steps.next() {
            if let Some(later) = steps.as_slice().get(LOOKAHEAD) {
                later.visit_pages(prefetch);
            }
            self.run(step);
        }
    }

    /// Carries out a step. It blocks while another thread is still computing a page that the step reads.
    fn run(&mut self, step: Step<'_>) {
        let dst = &mut self.dst;
        match (step, self.unit) {
            (Step::Begin(unit, saved), _) => {
                self.unit = Some(unit);
                dst.resize_with(MAX_SLOTS, Slot::default);
                dst.iter_mut().for_each(Slot::clear);
                if let Some(saved) = saved {
                    for (slot, saved) in dst.iter_mut().zip(saved.wait()) {
                        slot.clone_from(saved);
                    }
                }
            }
            (Step::Save(slots, saved), _) => _ = saved.get_or_init(|| dst[..slots].to_vec()),
            (Step::Check(mut subject, check), _) => {
                if let Subject::FiniteTile(tile) = &mut subject {
                    tile.widen();
                }
                self.finding = Finding::first([self.finding, check.run(&subject, dst)]);
            }
            (_, None) => unreachable!("a kernel's steps start with `Begin`"),
            (Step::Apply(TileOp::ReduceSumRow, slot, Operands::Tiles(mut a, mut b)), Some(unit)) if a.2.is_some() => {
                a.widen();
                b.widen();
                unit.sum_short_rows(&mut dst[slot], a.tile(), b.tile());
            }
            (Step::Apply(op, slot, mut operands), Some(unit)) => {
                let inputs = match &mut operands {
                    Operands::Tile(a) => {
                        a.widen();
                        Inputs::Tile(a.tile())
                    }
                    Operands::Tiles(a, b) => {
                        a.widen();
                        b.widen();
                        Inputs::Tiles(a.tile(), b.tile())
                    }
                    Operands::Other(inputs) => *inputs,
                };
                unit.apply(op, dst, slot, inputs);
            }
            (Step::Vector { routine, inputs, outputs }, Some(unit)) => unit.run(routine, dst, &inputs, &outputs),
            (Step::Matmul { mut a, b, rows, columns, transposed }, Some(unit)) => {
                a.iter_mut().for_each(TileOperand::widen);
                unit.matmul_block(dst, &tiles(&a), &tiles(&b), rows, a.len() / rows, columns, transposed);
            }
            (Step::Pack { slot, mode, onto, to: Target(format, page, Some(rows)) }, Some(unit)) => {
                let mut bytes = match onto {
                    Some(old) => widen_tile(format, rows, old.bytes()),
                    None => vec![0; format.tile_bytes() as usize].into(),
                };
                unit.pack(&dst[slot], format, mode, &mut bytes);
                page.fill(narrow_tile(format, rows, &bytes));
            }
            (Step::Pack { slot, mode, onto, to: Target(format, mut page, None) }, Some(unit)) => {
                let mut bytes = page.take_room(format.tile_bytes());
                if let Some(old) = onto {
                    bytes.copy_from_slice(old.bytes());
                }
                unit.pack(&dst[slot], format, mode, &mut bytes);
                page.fill(bytes);
            }
            (Step::Tilize { rows, tiles }, Some(unit)) => {
                let bytes: Vec<_> = rows.iter().map(|row| row.1.bytes()).collect();
                for (column, Target(format, mut page, _)) in tiles.into_iter().enumerate() {
                    let mut tile = page.take_room(format.tile_bytes());
                    unit.tilize(&bytes, rows[0].0, column, format, &mut tile);
                    page.fill(tile);
                }
            }
            (Step::Untilize { tiles: from, rows }, Some(unit)) => {
                fill_rows(rows, from.len(), |format, rows| unit.untilize(&tiles(&from), format, rows));
            }
            (Step::PackRows { slots, rows }, Some(unit)) => {
                fill_rows(rows, slots, |format, rows| unit.pack_rows(&dst[..slots], format, rows));
            }
            (Step::Sort(sort), Some(unit)) => unit.sort(sort, dst),
        }
    }
}

/// Lets `write` fill 32 rows that are `tiles` tiles wide.
fn fill_rows(mut rows: Vec<Target>, tiles: usize, write: impl FnOnce(DataFormat, &mut [&mut [u8]])) {
    let format = rows[0].0;
    let row_bytes = tiles as u32 * format.tile_bytes() / TILE_SIDE;
    let mut bytes: Vec<_> = rows.iter_mut().map(|row| row.1.take_room(row_bytes)).collect();
    write(format, &mut bytes.iter_mut().map(|row| &mut row[..]).collect::<Vec<_>>());
    for (row, bytes) in rows.into_iter().zip(bytes) {
        row.1.fill(bytes);
    }
}
