//! Matrix products.

use super::unpack;
use crate::arithmetic::{Arithmetic, Block};
use crate::settings::Settings;
use crate::slot::Slot;
use crate::word::Words;

impl Block<'_> {
    /// One product of two tiles, as a block.
    #[inline(always)]
    pub fn pair(self, row: usize, k: usize, column: usize) -> Self {
        let (a, b) = (&self.a[row * self.inner + k..], &self.b[k * self.columns + column..]);
        Self { a, b, rows: 1, inner: 1, columns: 1, ..self }
    }

    #[inline(always)]
    pub fn unpack_left(&self, settings: Settings, row: usize, k: usize, out: &mut Words) {
        unpack(settings, self.a[row * self.inner + k], out);
    }

    #[inline(always)]
    pub fn unpack_right(&self, settings: Settings, k: usize, column: usize, out: &mut Words) {
        unpack(settings, self.b[k * self.columns + column], out);
        if self.transposed {
            out.transpose();
        }
    }
}

/// A block product as the hardware runs it: the right tile in SrcA, the left in SrcB, and phases as the outer loop.
#[inline(always)]
pub fn matmul_by_dots(math: impl Arithmetic, settings: Settings, block: Block, dst: &mut [Slot]) {
    let (mut left, mut right) = (Words::ZERO, Words::ZERO);
    for (index, slot) in dst[..block.rows * block.columns].iter_mut().enumerate() {
        for k in 0..block.inner {
            block.unpack_left(settings, index / block.columns, k, &mut left);
            block.unpack_right(settings, k, index % block.columns, &mut right);
            let (words, mishaps) = slot.accumulator();
            for (face, rows) in words.faces_mut().iter_mut().enumerate() {
                for &phase in settings.phases() {
                    for half in 0..2 {
                        let (left, right) = (&left.faces()[face & 2 | half], &right.faces()[2 * half + face % 2]);
                        for (row, (sums, left)) in rows.iter_mut().zip(left).enumerate() {
                            mishaps.watch(
                                sums,
                                (256 * face + 16 * row, 1),
                                #[inline(always)]
                                |sums| math.dot(settings, phase, |k, lane| (right[k][lane], left[k]), sums),
                            );
                        }
                    }
                }
            }
        }
    }
}
