//! Seeded arguments, tensors and grids. They are small, and `reach` says how small.

use fastrand::Rng;
use tt_kernel_ir::ir::Shape;
use tt_kernel_ir::scalar::{Ty, UNKNOWN, Word, from_float};
use tt_kernel_ir::{ChipCoord, Core, Cores, Product, TILE_SIDE};

use crate::grid::launch::Mesh;
use crate::sample::space::TensorSize;

/// The reach of the largest launches.
pub(super) const MAX_REACH: u32 = 5;
/// The rows or columns in a tensor's last tile. Few keep a loop over elements short; 16 and 17 are at a face's edge.
const IN_LAST_TILE: [u32; 8] = [32, 32, 32, 1, 2, 3, 16, 17];
const GRIDS: [(u32, u32); 7] = [(1, 1), (1, 1), (1, 1), (1, 1), (2, 1), (1, 2), (2, 2)];
const FLOATS: [f64; 3] = [1.0, 0.5, 2.0];
/// The constants of a program that may be the size of a block.
const BLOCKS: std::ops::RangeInclusive<Word> = 4..=64;

pub(super) struct Draw {
    pub(super) random: Rng,
    /// At 0 every count is 1.
    pub(super) reach: u32,
    /// Whether this launch may have counts of 0.
    has_zeros: bool,
    blocks: Vec<u32>,
}

impl Draw {
    pub(super) fn new(literals: &[Word]) -> Self {
        let blocks = literals.iter().filter(|literal| BLOCKS.contains(literal)).map(|block| *block as u32).collect();
        Self { random: Rng::with_seed(0), reach: 0, has_zeros: false, blocks }
    }

    pub(super) fn start_launch(&mut self) {
        self.has_zeros = self.reach > 0 && self.random.u8(..4) == 0;
    }

    fn one_of<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.random.usize(..items.len())]
    }

    /// A number from 1. Now and then it passes the size of a block.
    pub(super) fn count(&mut self) -> u32 {
        let most = [1, 2, 3, 3, 4, 5][self.reach as usize];
        match self.random.u32(..24) {
            roll if roll + 1 < self.reach => self.random.u32(4..=9),
            23 if self.reach > 2 && !self.blocks.is_empty() => {
                self.blocks[self.random.usize(..self.blocks.len())] * self.random.u32(1..=2) + self.random.u32(..2)
            }
            _ => self.random.u32(1..=most),
        }
    }

    pub(super) fn count_or_zero(&mut self) -> u32 {
        if self.has_zeros && self.random.u8(..5) == 0 { 0 } else { self.count() }
    }

    pub(super) fn side_in_tiles(&mut self) -> u32 {
        (self.count() - 1) * TILE_SIDE + self.one_of(&IN_LAST_TILE)
    }

    pub(super) fn size(&mut self, is_row: bool) -> TensorSize {
        let batches = if self.reach > 1 && self.random.u8(..3) == 0 { 2 } else { 1 };
        let height = if is_row && self.random.bool() { self.count() } else { self.side_in_tiles() };
        TensorSize { is_row, tile_rows: TILE_SIDE, batches, height, width: self.side_in_tiles() }
    }

    /// A grid and one of its cores.
    pub(super) fn cores(&mut self, (most_width, most_height): (u32, u32)) -> (Cores, Core) {
        let (width, height) = if self.random.u8(..8) == 0 { (self.count(), self.count()) } else { self.one_of(&GRIDS) };
        let grid = Cores::grid(width.min(most_width), height.min(most_height));
        (grid, self.core_of(grid))
    }

    /// The same for a program that small grids may not suit.
    pub(super) fn any_cores(&mut self, (most_width, most_height): (u32, u32)) -> (Cores, Core) {
        let grid = Cores::grid(self.random.u32(1..=most_width), self.random.u32(1..=most_height));
        (grid, self.core_of(grid))
    }

    pub(super) fn core_of(&mut self, grid: Cores) -> Core {
        Core::new(self.random.u32(..grid.width()), self.random.u32(..grid.height()))
    }

    pub(super) fn banks(&mut self, board: Option<Product>) -> u32 {
        board.unwrap_or_else(|| self.one_of(&Product::ALL)).dram_banks
    }

    pub(super) fn chips(&mut self) -> (Mesh, ChipCoord) {
        let mesh = self.one_of(&Mesh::ALL);
        (mesh, self.one_of(&mesh.chips().collect::<Vec<_>>()))
    }

    pub(super) fn scalar(&mut self, ty: Ty) -> Word {
        match ty {
            Ty::Bool => self.random.bool().into(),
            Ty::Unknown => UNKNOWN,
            _ if ty.is_float() => from_float(self.one_of(&FLOATS)),
            _ if ty.is_signed() && self.has_zeros && self.random.u8(..5) == 0 => -1,
            _ => Word::from(self.count_or_zero()).min(ty.limits().1),
        }
    }

    /// Adds the words of a value.
    pub(super) fn value(&mut self, shape: &Shape, words: &mut Vec<Word>) {
        match shape {
            Shape::Scalar(ty) => words.push(self.scalar(*ty)),
            Shape::Core => words.extend([self.count() - 1, self.count() - 1].map(Word::from)),
            Shape::Span => {
                let start = self.count() - 1;
                words.extend([start, start + self.count_or_zero()].map(Word::from));
            }
            Shape::Cores => words.extend([0, self.count(), 0, self.count()].map(Word::from)),
            Shape::MatmulBlock => words.extend([(); 4].map(|()| Word::from(self.count()))),
            // Which chips exist is known only at launch.
            Shape::ChipCoord | Shape::MeshId => words.extend(shape.types().iter().map(|_| UNKNOWN)),
            Shape::Tuple(items) => items.iter().for_each(|item| self.value(item, words)),
            Shape::Array(item, len) => (0..*len).for_each(|_| self.value(item, words)),
            Shape::Slice(item) => {
                words.push(self.count_or_zero().min(item.slice_capacity()).into());
                (0..item.slice_capacity()).for_each(|_| self.value(item, words));
            }
            Shape::Own(ty, variants) => {
                let chosen = if ty.is_enum { self.random.usize(..variants.len().max(1)) } else { 0 };
                words.extend(ty.is_enum.then_some(chosen as Word));
                for (variant, fields) in variants.iter().enumerate() {
                    let first = words.len();
                    fields.iter().for_each(|field| self.value(field, words));
                    if variant != chosen {
                        words[first..].fill(0);
                    }
                }
            }
        }
    }
}
