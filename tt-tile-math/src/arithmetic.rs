//! The primitives that have both a plain definition and a fast version.

use tt_kernel_ir::Arch;

use crate::marks::Mishaps;
use crate::settings::{Phase, Settings};
use crate::slot::{Slot, Tile};
use crate::word::Words;

/// The arithmetic that the operations are built from. On the matrix unit `a` comes from SrcA and `b` from SrcB.
pub trait Arithmetic: Copy {
    /// `a + b` on the matrix unit, in place of `a`.
    fn add(self, settings: Settings, a: &mut Words, b: &Words);

    /// Adds `a * b` to `sums`, element by element, on the matrix unit, and notes what goes wrong.
    fn multiply(self, settings: Settings, a: &Words, b: &Words, sums: &mut Words, mishaps: &mut Mishaps);

    /// Adds one phase of a 16-term dot product to each of `sums`. `pair(k, lane)` gives the `a` and `b` of a term.
    /// It returns a bit for each lane that Wormhole's fault struck.
    fn dot(
        self,
        settings: Settings,
        phase: Phase,
        pair: impl Fn(usize, usize) -> (u32, u32),
        sums: &mut [u32; 16],
    ) -> u16;

    /// Adds a block product to the first slots of `dst`.
    fn matmul(self, settings: Settings, block: Block<'_>, dst: &mut [Slot]);

    /// `x + z` on the vector unit, in place of `x`.
    fn vector_add(self, arch: Arch, x: &mut Words, z: &Words);

    /// `x * y` on the vector unit, in place of `x`.
    fn vector_multiply(self, arch: Arch, x: &mut Words, y: &Words);
}

/// Work that can be compiled for any path.
pub trait Job {
    fn run(self, math: impl Arithmetic, settings: Settings);
}

/// A product of `rows` x `inner` tiles and `inner` x `columns` tiles, each given row by row.
#[derive(Clone, Copy)]
pub struct Block<'a> {
    pub a: &'a [Tile<'a>],
    pub b: &'a [Tile<'a>],
    pub rows: usize,
    pub inner: usize,
    pub columns: usize,
    /// Each tile of `b` is transposed; their order is not.
    pub transposed: bool,
}
