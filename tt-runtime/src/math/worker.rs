//! Carries out steps.

use tt_kernel_ir::{DataFormat, TILE_SIDE, TileOp};
use tt_tile_math::{Inputs, Slot, Tile, Unit, widen_into, widen_tile};

use super::check::{Finding, Subject};
use super::step::{Formatted, Operands, Step};

/// The most slots that any mode of DST has.
const MAX_SLOTS: usize = 16;

/// Where steps find the pages that they read, of type `R`, and put those that they write, of type `W`.
pub(crate) trait Pages<R, W> {
    /// It blocks while another thread is still computing the page.
    fn bytes<'a>(&'a self, page: &'a R) -> &'a [u8];

    /// Room for the `bytes` bytes of a page. It may hold anything.
    fn take_room(&mut self, page: &W, bytes: u32) -> Box<[u8]>;

    fn fill(&mut self, page: &W, bytes: Box<[u8]>);
}

/// A full tile that short ones are copied into. Its lower rows stay zero from one to the next.
#[derive(Default)]
struct Widened {
    bytes: Box<[u8]>,
    /// The format and the rows of the last one.
    kind: Option<(DataFormat, u8)>,
}

impl Widened {
    #[inline]
    fn tile<'a, R, W>(&'a mut self, pages: &'a impl Pages<R, W>, operand: &'a Formatted<R>) -> Tile<'a> {
        let format = operand.format;
        let bytes = pages.bytes(&operand.page);
        let Some(rows) = operand.short_rows else { return Tile { format, bytes } };
        if self.kind.replace((format, rows)) == Some((format, rows)) {
            widen_into(format, rows.into(), bytes, &mut self.bytes);
        } else {
            self.bytes = widen_tile(format, rows.into(), bytes);
        }
        Tile { format, bytes: &self.bytes }
    }
}

/// The DST registers that steps work on.
#[derive(Default)]
pub(crate) struct Worker {
    unit: Option<Unit>,
    dst: Vec<Slot>,
    widened: [Widened; 2],
    /// The first of its checks that failed.
    pub finding: Option<Finding>,
}

fn full_tiles<'a, R, W>(pages: &'a impl Pages<R, W>, operands: &'a [Formatted<R>]) -> Vec<Tile<'a>> {
    operands.iter().map(|operand| Tile { format: operand.format, bytes: pages.bytes(&operand.page) }).collect()
}

impl Worker {
    fn begin(&mut self, unit: Unit) {
        self.unit = Some(unit);
        self.dst.resize_with(MAX_SLOTS, Slot::default);
        self.dst.iter_mut().for_each(Slot::clear);
    }

    pub fn run<R, W>(&mut self, step: &Step<R, W>, pages: &mut impl Pages<R, W>) {
        let dst = &mut self.dst;
        let [first, second] = &mut self.widened;
        match (step, self.unit) {
            (Step::Begin(unit), _) => self.begin(*unit),
            (Step::Resume(unit, saved), _) => {
                self.begin(*unit);
                for (slot, saved) in self.dst.iter_mut().zip(saved.wait()) {
                    slot.clone_from(saved);
                }
            }
            (_, None) => unreachable!("a kernel's steps start with `Begin`"),
            (Step::Save(slots, saved), _) => _ = saved.get_or_init(|| dst[..*slots].to_vec()),
            (Step::Check(subject, check), Some(unit)) => {
                let found = match subject {
                    Subject::Fault(slot) => dst[*slot as usize].take_faults(),
                    Subject::Overflow(slot) => dst[*slot as usize].take_overflows(),
                    Subject::FiniteSlot(slot) => dst[*slot as usize].non_finite(),
                    Subject::FiniteTile(tile) => unit.non_finite(first.tile(pages, tile)),
                };
                if let Some(found) = found {
                    let finding = check.judge(found, matches!(subject, Subject::Fault(_)));
                    self.finding = Finding::first([self.finding, finding]);
                }
            }
            (Step::Apply(TileOp::ReduceSumRow, slot, Operands::Tiles(a, b)), Some(unit)) if a.short_rows.is_some() => {
                unit.sum_short_rows(&mut dst[*slot as usize], first.tile(pages, a), second.tile(pages, b));
            }
            (Step::Apply(op, slot, operands), Some(unit)) => {
                let inputs = match *operands {
                    Operands::None => Inputs::None,
                    Operands::Tile(ref a) => Inputs::Tile(first.tile(pages, a)),
                    Operands::Tiles(ref a, ref b) => Inputs::Tiles(first.tile(pages, a), second.tile(pages, b)),
                    Operands::Scalar(value) => Inputs::Scalar(value),
                    Operands::Slot(a) => Inputs::Slot(a as usize),
                    Operands::Slots(a, b) => Inputs::Slots(a as usize, b as usize),
                    Operands::Formats(from, to) => Inputs::Formats(from, to),
                };
                unit.apply(*op, dst, *slot as usize, inputs);
            }
            (Step::Vector(call), Some(unit)) => unit.run(call.routine, dst, &call.inputs, &call.outputs),
            (Step::Sort(sort), Some(unit)) => unit.sort(*sort, dst),
            (Step::Matmul { a, b, rows, columns, transposed }, Some(unit)) => {
                let widened: Vec<_>;
                let mut left = full_tiles(pages, a);
                if let Some(rows) = a[0].short_rows {
                    widened = left.iter().map(|tile| widen_tile(tile.format, rows.into(), tile.bytes)).collect();
                    for (tile, bytes) in left.iter_mut().zip(&widened) {
                        tile.bytes = bytes;
                    }
                }
                let rows = *rows as usize;
                let right = full_tiles(pages, b);
                unit.matmul_block(dst, &left, &right, rows, a.len() / rows, *columns as usize, *transposed);
            }
            (Step::Pack { slot, mode, onto, to }, Some(unit)) => {
                let rows = to.short_rows.map_or(TILE_SIDE, u32::from);
                let mut bytes = pages.take_room(&to.page, to.format.tile_bytes() * rows / TILE_SIDE);
                if let Some(old) = onto {
                    bytes.copy_from_slice(pages.bytes(old));
                }
                match rows {
                    TILE_SIDE => unit.pack(&dst[*slot as usize], to.format, *mode, &mut bytes),
                    _ => unit.pack_short(&dst[*slot as usize], to.format, rows, *mode, &mut bytes),
                }
                pages.fill(&to.page, bytes);
            }
            (Step::Tilize { rows, tiles }, Some(unit)) => {
                let mut rooms = take_rooms(pages, tiles, tiles[0].format.tile_bytes());
                let bytes: Vec<_> = rows.iter().map(|row| pages.bytes(&row.page)).collect();
                for (column, room) in rooms.iter_mut().enumerate() {
                    unit.tilize(&bytes, rows[0].format, column, tiles[0].format, room);
                }
                fill_all(pages, tiles, rooms);
            }
            (Step::Untilize { tiles, rows }, Some(unit)) => {
                let mut rooms = take_rooms(pages, rows, row_bytes(rows[0].format, tiles.len() as u32));
                unit.untilize(&full_tiles(pages, tiles), rows[0].format, &mut as_slices(&mut rooms));
                fill_all(pages, rows, rooms);
            }
            (Step::PackRows { slots, rows }, Some(unit)) => {
                let mut rooms = take_rooms(pages, rows, row_bytes(rows[0].format, *slots));
                unit.pack_rows(&dst[..*slots as usize], rows[0].format, &mut as_slices(&mut rooms));
                fill_all(pages, rows, rooms);
            }
        }
    }
}

/// The bytes of a row that is `tiles` tiles wide.
fn row_bytes(format: DataFormat, tiles: u32) -> u32 {
    tiles * format.tile_bytes() / TILE_SIDE
}

fn take_rooms<R, W>(pages: &mut impl Pages<R, W>, targets: &[Formatted<W>], bytes: u32) -> Vec<Box<[u8]>> {
    targets.iter().map(|target| pages.take_room(&target.page, bytes)).collect()
}

fn as_slices(rooms: &mut [Box<[u8]>]) -> Vec<&mut [u8]> {
    rooms.iter_mut().map(|room| &mut room[..]).collect()
}

fn fill_all<R, W>(pages: &mut impl Pages<R, W>, targets: &[Formatted<W>], rooms: Vec<Box<[u8]>>) {
    for (target, bytes) in targets.iter().zip(rooms) {
        pages.fill(&target.page, bytes);
    }
}
