//! The matrix product, exactly, with one fused multiply-add for each product and phase.
//!
//! Each group of eight products is summed on its own anchor, which all phases share.

use std::cell::Cell;

use tt_kernel_ir::tile_index;

use super::Vector;
use super::anchored::{FLOOR, GREATEST, LEAST_GROUP, Step, TO_ANCHOR, is_moderate, power_of_two, slices};
use super::simd::Simd;
use crate::layout::ELEMENTS;
use crate::ops::{Block, matmul_by_dots};
use crate::settings::Settings;
use crate::slot::Slot;
use crate::word::{BF16, INFINITY, Words, flush_to_positive, is_zero};

/// The outputs that are worked on together: this many rows, by two vectors.
const ROWS: usize = 4;
const PATCH: usize = 2 * ROWS;
/// A product has 12 bits, so this factor moves it by less than its last one.
const SLIVER: f32 = 1.0 + power_of_two(-14);

/// A tile, ready to be multiplied.
#[repr(C)]
struct Operand {
    slices: [Words; 2],
    /// Where the first group has an element: its exponent in the low half, and in the high half that of its
    /// counterpart in the second group. The tail lets a vector be read past the end.
    exponents: [u32; ELEMENTS + 8],
    finite: bool,
}

impl Operand {
    const EMPTY: Self = Self { slices: [Words::ZERO; 2], exponents: [0; ELEMENTS + 8], finite: true };

    /// Prepares the tile that was unpacked into the first slice.
    #[inline(always)]
    fn split<S: Simd, const RIGHT: bool>(&mut self, simd: S) {
        let [upper, lower] = &mut self.slices;
        let mut greatest = 0;
        for index in 0..ELEMENTS {
            let word = upper[index];
            // Exponents lie as in a `bf16`. A zero has the least, so that no product with it raises a maximum.
            let field = (word & INFINITY).wrapping_sub(if RIGHT { 127 << 23 } else { 0 }) >> 16;
            self.exponents[index] = if is_zero(word) { 0x8000 } else { field };
            greatest = greatest.max(word & INFINITY);
            upper[index] = flush_to_positive(word);
        }
        self.finite = greatest != INFINITY;

        let to_second_group = if RIGHT { 8 * 16 } else { 8 };
        for index in (0..ELEMENTS / S::WIDTH).map(|vector| vector * S::WIDTH) {
            let mut parts = slices::<S, RIGHT>(simd, simd.load(&upper[index..]));
            if !RIGHT {
                for part in &mut parts {
                    *part = simd.mul(*part, simd.splat_float(SLIVER));
                }
            }
            simd.store(parts[0], &mut upper[index..]);
            simd.store(parts[1], &mut lower[index..]);
            if index & to_second_group == 0 {
                let second = simd.raise_low_half(simd.load(&self.exponents[index + to_second_group..]));
                simd.store(simd.or(simd.load(&self.exponents[index..]), second), &mut self.exponents[index..]);
            }
        }
    }
}

/// Working memory, kept between calls because clearing it would cost a tenth of a product.
struct Scratch {
    left: Operand,
    rights: Vec<Operand>,
    /// For each half of the inner dimension and each output, the largest exponents of its two groups.
    largest: [Words; 2],
}

thread_local! {
    static SCRATCH: Cell<Option<Box<Scratch>>> = const { Cell::new(None) };
}

#[inline(never)]
fn take_scratch(columns: usize) -> Box<Scratch> {
    let mut scratch = SCRATCH.take().unwrap_or_else(new_scratch);
    if scratch.rights.len() < columns {
        scratch.rights.resize_with(columns, || Operand::EMPTY);
    }
    scratch
}

#[cold]
#[inline(never)]
fn new_scratch() -> Box<Scratch> {
    Box::new(Scratch { left: Operand::EMPTY, rights: Vec::new(), largest: [Words::ZERO; 2] })
}

#[inline(always)]
pub fn matmul<S: Simd>(simd: S, settings: Settings, block: Block, dst: &mut [Slot]) {
    let mut scratch = take_scratch(block.columns);
    let Scratch { left, rights, largest } = &mut *scratch;
    for k in 0..block.inner {
        for (column, right) in rights[..block.columns].iter_mut().enumerate() {
            block.unpack_right(settings, k, column, &mut right.slices[0]);
            right.split::<S, true>(simd);
        }
        for row in 0..block.rows {
            block.unpack_left(settings, row, k, &mut left.slices[0]);
            left.split::<S, false>(simd);
            for (column, right) in rights[..block.columns].iter().enumerate() {
                let slot = &mut dst[row * block.columns + column];
                let moderate = !settings.half
                    && left.finite
                    && right.finite
                    && (slot.is_blank() || is_moderate(slot.read()))
                    && find_largest_exponents(simd, left, right, largest);
                match (moderate, settings.wide_dst) {
                    (true, true) => multiply::<S, true>(simd, settings, left, right, largest, slot.update()),
                    (true, false) => multiply::<S, false>(simd, settings, left, right, largest, slot.update()),
                    (false, _) => {
                        let pair = block.pair(row, k, column);
                        matmul_by_dots(Vector(simd), settings, pair, std::slice::from_mut(slot));
                    }
                }
            }
        }
    }
    SCRATCH.set(Some(scratch));
}

/// Where a patch of outputs lies.
#[derive(Clone, Copy)]
struct Patch {
    row: usize,
    column: usize,
}

impl Patch {
    #[inline(always)]
    fn all<S: Simd>() -> impl Iterator<Item = Self> {
        (0..32 / ROWS * 16 / S::WIDTH).map(|n| Self { row: n % (32 / ROWS) * ROWS, column: n / (32 / ROWS) * S::WIDTH })
    }

    /// Where vector `n` of the patch starts. Its two vectors in a row are at the same place in neighbouring faces.
    #[inline(always)]
    fn output(self, n: usize) -> usize {
        tile_index(self.row as u32, 0) as usize + self.column + n / 2 * 16 + n % 2 * 256
    }

    /// Where the patch's first row starts in the left tile, for one half of the inner dimension.
    #[inline(always)]
    fn left(self, half: usize) -> usize {
        tile_index(self.row as u32, 16 * half as u32) as usize
    }
}

/// Fills `largest`, and tells whether every group is empty or of moderate size.
#[inline(always)]
fn find_largest_exponents<S: Simd>(simd: S, left: &Operand, right: &Operand, largest: &mut [Words; 2]) -> bool {
    for (half, largest) in largest.iter_mut().enumerate() {
        for patch in Patch::all::<S>() {
            let lefts = &left.exponents[patch.left(half)..][..ROWS * 16];
            let rights = &right.exponents[half * 512 + patch.column..][..512 - 16 + S::WIDTH];
            let mut maxima = [simd.splat(0x8000_8000); PATCH];
            for k in 0..8 {
                for n in 0..PATCH {
                    let (a, b) = (simd.load(&rights[n % 2 * 256 + k * 16..]), simd.splat(lefts[n / 2 * 16 + k]));
                    maxima[n] = simd.halves_max(maxima[n], simd.halves_add(a, b));
                }
            }
            for n in 0..PATCH {
                simd.store(maxima[n], &mut largest[patch.output(n)..]);
            }
        }
    }

    // An empty group is negative: large when read as unsigned, and small when read as signed.
    let (mut least, mut greatest) = (u16::MAX, 0);
    for words in largest {
        for &half in bytemuck::cast_slice::<u32, u16>(&words.0) {
            (least, greatest) = (least.min(half), greatest.max(half as i16));
        }
    }
    u32::from(least) >= LEAST_GROUP << 7 && greatest as u32 <= GREATEST << 7
}

#[inline(always)]
fn multiply<S: Simd, const WIDE: bool>(
    simd: S,
    settings: Settings,
    left: &Operand,
    right: &Operand,
    largest: &[Words; 2],
    dst: &mut Words,
) {
    let zero = simd.splat(0);
    for patch in Patch::all::<S>() {
        let mut anchors = [[[zero; PATCH]; 2]; 2];
        let mut sums = [zero; PATCH];
        for n in 0..PATCH {
            sums[n] = simd.load(&dst[patch.output(n)..]);
            for half in 0..2 {
                let pair = simd.halves_max(simd.load(&largest[half][patch.output(n)..]), simd.splat(FLOOR * 0x80_0080));
                anchors[half][0][n] = simd.int_add(simd.raise_low_half(pair), simd.splat(TO_ANCHOR));
                anchors[half][1][n] = simd.int_add(simd.and(pair, simd.splat(BF16)), simd.splat(TO_ANCHOR));
            }
        }

        for &phase in settings.phases() {
            for (half, anchors) in anchors.iter().enumerate() {
                let lefts = &left.slices[usize::from(phase.low_b)][patch.left(half)..][..ROWS * 16];
                let rights = &right.slices[usize::from(phase.low_a)][half * 512 + patch.column..];
                let rights = &rights[..512 - 16 + S::WIDTH];
                let first = group(simd, lefts, rights, &anchors[0]);
                let second = group(simd, &lefts[8..], &rights[8 * 16..], &anchors[1]);
                for n in 0..PATCH {
                    let (anchor, terms) = (simd.int_max(anchors[0][n], anchors[1][n]), [first[n], second[n]]);
                    sums[n] = Step { simd, phase, anchor, terms, old: sums[n] }.run::<WIDE>(settings.arch);
                }
            }
        }

        for n in 0..PATCH {
            simd.store(sums[n], &mut dst[patch.output(n)..]);
        }
    }
}

/// The sum of eight rounded products, for each output of a patch.
#[inline(always)]
fn group<S: Simd>(simd: S, lefts: &[u32], rights: &[u32], anchors: &[S::Lanes; PATCH]) -> [S::Lanes; PATCH] {
    let mut sums = *anchors;
    for k in 0..8 {
        for n in 0..PATCH {
            sums[n] = simd.fma(simd.load(&rights[n % 2 * 256 + k * 16..]), simd.splat(lefts[n / 2 * 16 + k]), sums[n]);
        }
    }
    for n in 0..PATCH {
        sums[n] = simd.sub(sums[n], anchors[n]);
    }
    sums
}
