//! The entry points, each run on the path that suits this CPU.

use tt_kernel_ir::ir::{Sort, VectorInput};
use tt_kernel_ir::{DataFormat, PackMode, TILE_SIDE, TileOp, tile_index};
use tt_vector::__private::{Input, MAX_VALUES, Path as RoutinePath, Routine, routine_of};

use crate::arithmetic::{Arithmetic, Block, Job};
use crate::layout::{BLOCK, ELEMENTS};
use crate::marks::{Marks, non_finite};
use crate::ops::{self, Action};
use crate::path::Path;
use crate::settings::Settings;
use crate::slot::{Inputs, Slot, Tile};

/// The unpacker, matrix unit, vector unit and packer of one core.
///
/// No method fails or panics. What [`Settings::check_op`] and its siblings refuse gives unspecified values, as does a
/// page that is too short.
#[derive(Clone, Copy, Debug)]
pub struct Unit {
    settings: Settings,
    path: Path,
    routine_path: RoutinePath,
}

impl Unit {
    /// A unit on the fastest path that this CPU can run.
    pub fn new(settings: Settings) -> Self {
        Self { settings, path: Path::fastest(), routine_path: RoutinePath::fastest() }
    }

    /// A unit that runs the plain definition, one element at a time.
    pub fn scalar(settings: Settings) -> Self {
        Self { settings, path: Path::Scalar, routine_path: RoutinePath::Scalar }
    }

    /// A unit on each path that this CPU can run, from the definition to the fastest. All give the same bits.
    pub fn on_every_path(settings: Settings) -> impl Iterator<Item = Self> {
        let routine_paths = RoutinePath::available().chain(std::iter::repeat(RoutinePath::fastest()));
        Path::available().zip(routine_paths).map(move |(path, routine_path)| Self { settings, path, routine_path })
    }

    /// The path in use: `scalar`, `portable`, `avx2`, `avx512` or `neon`.
    pub fn path(&self) -> &'static str {
        self.path.name()
    }

    /// The settings it was made with.
    pub fn settings(&self) -> Settings {
        self.settings
    }

    /// Applies `op` to `dst[slot]`. The slots that `inputs` names may include that one.
    pub fn apply(&self, op: TileOp, dst: &mut [Slot], slot: usize, inputs: Inputs<'_>) {
        match (Action::of(op), inputs) {
            (Action::Matmul { transposed }, _) => {
                if let (Inputs::Tiles(a, b), Some(dst)) = (inputs, dst.get_mut(slot..)) {
                    self.matmul_block(dst, &[a], &[b], 1, 1, 1, transposed);
                }
            }
            (Action::Library, Inputs::Slot(other)) => {
                let inputs = [slot, other].map(|slot| VectorInput::Slot(slot as u32));
                self.run(routine_of(op, self.settings.target()), dst, &inputs, &[slot as u32]);
            }
            (Action::Library, Inputs::None) => {
                self.run(
                    routine_of(op, self.settings.target()),
                    dst,
                    &[VectorInput::Slot(slot as u32)],
                    &[slot as u32],
                );
            }
            // As elsewhere, inputs of another kind leave DST as it is.
            (Action::Library, _) => {}
            (action, _) => self.path.run(self.settings, Apply { action, dst, slot, inputs }),
        }
    }

    /// [`TileOp::ReduceSumRow`] where `a` is a short tile. Both operands have been [widened](crate::widen_tile).
    ///
    /// Every other operation that takes short tiles gives what it gives for the widened ones.
    pub fn sum_short_rows(&self, slot: &mut Slot, a: Tile<'_>, b: Tile<'_>) {
        self.path.run(self.settings, SumShortRows { slot, a, b });
    }

    /// Runs a vector function. Each input is the index of a slot or the bits of a scalar, as it was compiled for.
    pub fn run(&self, routine: &Routine, dst: &mut [Slot], inputs: &[VectorInput<u32>], outputs: &[u32]) {
        let source = routine.source();
        let mut operands = [Input::Scalar(0); MAX_VALUES];
        for (operand, input) in operands.iter_mut().zip(inputs) {
            *operand = match *input {
                VectorInput::Slot(slot) if slot as usize >= dst.len() => return,
                VectorInput::Slot(slot) => Input::Slot(dst[slot as usize].bits()),
                VectorInput::Scalar(bits) => Input::Scalar(bits),
            };
        }
        if inputs.len() != source.params.len() {
            return;
        }
        // Most functions have one result, which then needs no allocation.
        let results: &mut [_] = match source.results.len() {
            1 => &mut [[0; ELEMENTS]],
            count => &mut vec![[0; ELEMENTS]; count],
        };
        routine.run(self.routine_path, &operands[..inputs.len()], results);
        for (result, &slot) in results.iter().zip(outputs) {
            if let Some(slot) = dst.get_mut(slot as usize) {
                slot.replace(result);
            }
        }
    }

    /// Reorders the values in the first two slots, and their indices in the next two.
    pub fn sort(&self, sort: Sort<bool>, dst: &mut [Slot]) {
        ops::sort(sort, dst);
    }

    /// Adds the product of `a`, `rows` x `inner` tiles, and `b`, `inner` x `cols` tiles, to the first `rows * cols`
    /// slots. All three go row by row. With `transposed`, each tile of `b` is transposed where it stands.
    ///
    /// The result is that of one [`TileOp::Matmul`] for each slot and each `k` in ascending order.
    #[expect(clippy::too_many_arguments, reason = "they mirror Metalium's `matmul_block`")]
    pub fn matmul_block(
        &self,
        dst: &mut [Slot],
        a: &[Tile<'_>],
        b: &[Tile<'_>],
        rows: usize,
        inner: usize,
        cols: usize,
        transposed: bool,
    ) {
        let holds = |tiles: usize, height: usize, width: usize| (1..=tiles).contains(&height.saturating_mul(width));
        if holds(a.len(), rows, inner) && holds(b.len(), inner, cols) && holds(dst.len(), rows, cols) {
            self.path.run(self.settings, Matmul(Block { a, b, rows, inner, columns: cols, transposed }, dst));
        }
    }

    /// Packs a slot into the page `out`, which for [`PackMode::Add`] holds the old values. It writes every byte.
    pub fn pack(&self, slot: &Slot, format: DataFormat, mode: PackMode, out: &mut [u8]) {
        self.path.run(self.settings, Pack { slot, format, mode, out });
    }

    /// The same for a short tile of `rows` rows, which takes the upper rows of the slot.
    pub fn pack_short(&self, slot: &Slot, format: DataFormat, rows: u32, mode: PackMode, out: &mut [u8]) {
        self.path.run(self.settings, PackShort(Pack { slot, format, mode, out }, rows));
    }

    /// [`non_finite`], compiled for its path.
    pub fn non_finite(&self, tile: Tile<'_>) -> Option<[u32; 32]> {
        let mut found = None;
        self.path.run(self.settings, NonFinite(tile, &mut found));
        found
    }

    /// Makes a tile of the 32 elements from `32 * tile_column` on of each of 32 `rows`. They pass through DST.
    /// It writes every byte.
    pub fn tilize(
        &self,
        rows: &[&[u8]],
        in_format: DataFormat,
        tile_column: usize,
        out_format: DataFormat,
        out: &mut [u8],
    ) {
        let Some(size) = in_format.element_bytes().map(|size| size as usize) else { return };
        let mut page = [0; 4 * ELEMENTS];
        for (row, bytes) in (0..TILE_SIDE).zip(rows) {
            let halves = bytes.chunks(BLOCK * size).skip(tile_column.saturating_mul(2));
            for (start, half) in half_rows(row, size).into_iter().zip(halves) {
                page[start..][..half.len()].copy_from_slice(half);
            }
        }
        self.pass_through_dst(Tile { format: in_format, bytes: &page }, out_format, out);
    }

    /// Lays `tiles` side by side in 32 `rows`. They pass through DST. It writes every byte that they cover.
    pub fn untilize(&self, tiles: &[Tile<'_>], out_format: DataFormat, rows: &mut [&mut [u8]]) {
        let mut page = [0; 4 * ELEMENTS];
        for (tile_column, &tile) in tiles.iter().enumerate() {
            self.pass_through_dst(tile, out_format, &mut page);
            copy_to_rows(&page, out_format, tile_column, rows);
        }
    }

    /// Packs `slots` side by side into 32 `rows`. It writes every byte that they cover.
    pub fn pack_rows(&self, slots: &[Slot], format: DataFormat, rows: &mut [&mut [u8]]) {
        let mut page = [0; 4 * ELEMENTS];
        for (tile_column, slot) in slots.iter().enumerate() {
            self.pack(slot, format, PackMode::Plain, &mut page);
            copy_to_rows(&page, format, tile_column, rows);
        }
    }

    fn pass_through_dst(&self, tile: Tile<'_>, format: DataFormat, out: &mut [u8]) {
        let mut dst = [Slot::default()];
        self.apply(TileOp::Copy, &mut dst, 0, Inputs::Tile(tile));
        self.pack(&dst[0], format, PackMode::Plain, out);
    }
}

/// Copies a tile to the 32 elements from `32 * tile_column` on of each of 32 `rows`.
fn copy_to_rows(page: &[u8], format: DataFormat, tile_column: usize, rows: &mut [&mut [u8]]) {
    let Some(size) = format.element_bytes().map(|size| size as usize) else { return };
    for (row, bytes) in (0..TILE_SIDE).zip(rows) {
        let halves = bytes.chunks_mut(BLOCK * size).skip(2 * tile_column);
        for (start, half) in half_rows(row, size).into_iter().zip(halves) {
            half.copy_from_slice(&page[start..][..half.len()]);
        }
    }
}

/// Where a page holds the left and right halves of a row, for elements of `size` bytes.
fn half_rows(row: u32, size: usize) -> [usize; 2] {
    [0, TILE_SIDE / 2].map(|column| tile_index(row, column) as usize * size)
}

struct Apply<'a> {
    action: Action,
    dst: &'a mut [Slot],
    slot: usize,
    inputs: Inputs<'a>,
}

impl Job for Apply<'_> {
    #[inline(always)]
    fn run(self, math: impl Arithmetic, settings: Settings) {
        ops::apply(math, settings, self.action, self.dst, self.slot, self.inputs);
    }
}

struct SumShortRows<'a> {
    slot: &'a mut Slot,
    a: Tile<'a>,
    b: Tile<'a>,
}

impl Job for SumShortRows<'_> {
    #[inline(always)]
    fn run(self, math: impl Arithmetic, settings: Settings) {
        ops::sum_short_rows(math, settings, self.slot, self.a, self.b);
    }
}

struct Matmul<'a>(Block<'a>, &'a mut [Slot]);

impl Job for Matmul<'_> {
    #[inline(always)]
    fn run(self, math: impl Arithmetic, settings: Settings) {
        math.matmul(settings, self.0, self.1);
    }
}

struct Pack<'a> {
    slot: &'a Slot,
    format: DataFormat,
    mode: PackMode,
    out: &'a mut [u8],
}

impl Job for Pack<'_> {
    #[inline(always)]
    fn run(self, _: impl Arithmetic, settings: Settings) {
        ops::pack(settings, self.slot, self.format, self.mode, self.out);
    }
}

struct PackShort<'a>(Pack<'a>, u32);

impl Job for PackShort<'_> {
    #[inline(always)]
    fn run(self, _: impl Arithmetic, settings: Settings) {
        let Self(Pack { slot, format, mode, out }, rows) = self;
        ops::pack_short(settings, slot, format, rows, mode, out);
    }
}

struct NonFinite<'a>(Tile<'a>, &'a mut Marks);

impl Job for NonFinite<'_> {
    #[inline(always)]
    fn run(self, _: impl Arithmetic, _: Settings) {
        *self.1 = non_finite(self.0);
    }
}
