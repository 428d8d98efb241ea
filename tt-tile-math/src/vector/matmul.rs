//! The matrix product, exactly, with one fused multiply-add for each product and phase.
//!
//! The hardware rounds each product of a group to the grid of the group's largest exponent, and adds exactly. A float
//! accumulator does just that if it starts at an *anchor*: a number so large that its last bit is one step of that
//! grid. Floats tie to even and the hardware ties away from zero, so one factor is made larger by a sliver that can
//! only break a tie. All phases of a group share its anchor.
//!
//! This needs exponents well inside the range of a float. Other tiles take the slower route through `lanes`.

use std::cell::Cell;

use tt_kernel_ir::{Arch, tile_index};

use super::Vector;
use super::simd::Simd;
use crate::ops::{Block, matmul_by_dots};
use crate::settings::Settings;
use crate::slot::Slot;
use crate::word::{BF16, INFINITY, SIGN, Words, exponent, flush_to_positive, is_zero};

/// The exponent given to a group whose products are all zero. It is below that of every nonzero value in play.
const FLOOR: u32 = 40;
/// The least exponent of any other group: a phase lowers it by up to 12, and cancellation by 23 more.
const LEAST_GROUP: u32 = FLOOR + 1 + 12 + 23;
/// The greatest exponent of a group, and of DST: neither an anchor nor a sum can overflow.
const GREATEST: u32 = 230;
/// From a power of two `2^G` to its anchor `1.5 * 2^(G + 13)`, whose last bit is worth `2^(G - 10)`.
const TO_ANCHOR: u32 = 13 << 23 | 1 << 22;

/// The outputs that are worked on together: this many rows, by two vectors.
const ROWS: usize = 4;
const PATCH: usize = 2 * ROWS;

/// A tile, ready to be multiplied.
struct Operand {
    /// The upper and the lower slice of each element as floats, both scaled as the upper is.
    slices: [Words; 2],
    /// For each of the 8 terms of a group, the exponent in the first group (low half) and in the second (high half).
    /// The right tile has them as `[face][term][column]`, the left as `[face][row][term]`.
    exponents: Words,
    finite: bool,
}

impl Operand {
    const EMPTY: Self = Self { slices: [Words::ZERO; 2], exponents: Words::ZERO, finite: true };

    /// Prepares the tile that was unpacked into the first slice.
    #[inline(always)]
    fn split<const RIGHT: bool>(&mut self) {
        let [upper, lower] = &mut self.slices;
        // Exponents lie as in a `bf16`. A zero has the least, so that no product with it raises a maximum.
        let field = |word| match is_zero(word) {
            true => 0x8000,
            false => ((word & INFINITY) >> 16).wrapping_sub(if RIGHT { 127 << 7 } else { 0 }) & 0xFFFF,
        };
        let run = if RIGHT { 128 } else { 8 };
        for (pairs, words) in self.exponents.chunks_exact_mut(run).zip(upper.chunks_exact(2 * run)) {
            for index in 0..run {
                pairs[index] = field(words[index]) | field(words[run + index]) << 16;
            }
        }

        let (upper_bits, used_bits, rescale) = if RIGHT { (!0 << 19, !0 << 14, 32.0) } else { (!0 << 17, !0, 128.0) };
        let sliver = if RIGHT { 1.0 } else { 1.0 + power_of_two(-14) };
        let mut greatest = 0;
        for (upper, lower) in upper.iter_mut().zip(lower.iter_mut()) {
            let word = flush_to_positive(*upper);
            let (whole, top) = (f32::from_bits(word & used_bits), f32::from_bits(word & upper_bits));
            greatest = greatest.max(word & INFINITY);
            *upper = (top * sliver).to_bits();
            *lower = ((whole - top) * (rescale * sliver)).to_bits();
        }
        self.finite = greatest != INFINITY;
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
            right.split::<true>();
        }
        for row in 0..block.rows {
            block.unpack_left(settings, row, k, &mut left.slices[0]);
            left.split::<false>();
            for (column, right) in rights[..block.columns].iter().enumerate() {
                let slot = &mut dst[row * block.columns + column];
                let moderate = !settings.half
                    && left.finite
                    && right.finite
                    && is_moderate(slot.update())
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

#[inline(always)]
fn is_moderate(dst: &Words) -> bool {
    let mut extremes = 0;
    for &word in dst.iter() {
        extremes |= u32::from((word & !SIGN != 0) & !(FLOOR + 1..=GREATEST).contains(&(exponent(word) as u32)));
    }
    extremes == 0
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

    /// Which row of a face of the left tile, counted through all faces, the patch starts at.
    #[inline(always)]
    fn left_row(self, half: usize) -> usize {
        self.row / 16 * 32 + half * 16 + self.row % 16
    }
}

/// Fills `largest`, and tells whether every group is empty or of moderate size.
#[inline(always)]
fn find_largest_exponents<S: Simd>(simd: S, left: &Operand, right: &Operand, largest: &mut [Words; 2]) -> bool {
    for (half, largest) in largest.iter_mut().enumerate() {
        for patch in Patch::all::<S>() {
            let lefts = &left.exponents[patch.left_row(half) * 8..][..ROWS * 8];
            let rights = &right.exponents[half * 256 + patch.column..][..256 - 16 + S::WIDTH];
            let mut maxima = [simd.splat(0x8000_8000); PATCH];
            for k in 0..8 {
                for n in 0..PATCH {
                    let (a, b) = (simd.load(&rights[n % 2 * 128 + k * 16..]), simd.splat(lefts[n / 2 * 8 + k]));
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
    // Wormhole's normaliser takes a sum of -1 for one 2^27 times as large.
    let minus_one_becomes = simd.splat((if settings.arch == Arch::Wormhole { -1i32 << 27 } else { -1 }) as u32);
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

        for phase in settings.phases() {
            let offset = (phase.offset() as u32) << 23;
            for (half, anchors) in anchors.iter().enumerate() {
                let lefts = &left.slices[usize::from(phase.low_b)][patch.left_row(half) * 16..][..ROWS * 16];
                let rights = &right.slices[usize::from(phase.low_a)][half * 512 + patch.column..];
                let rights = &rights[..512 - 16 + S::WIDTH];
                let first = group(simd, lefts, rights, &anchors[0]);
                let second = group(simd, &lefts[8..], &rights[8 * 16..], &anchors[1]);
                for n in 0..PATCH {
                    let of_terms = simd.int_max(anchors[0][n], anchors[1][n]);
                    let of_terms = simd.int_sub(of_terms, simd.splat(TO_ANCHOR + offset));
                    let scale = simd.int_max(of_terms, simd.and(sums[n], simd.splat(INFINITY)));
                    let step = Step { simd, scale, offset, terms: [first[n], second[n]], old: sums[n] };
                    sums[n] = if WIDE { step.into_f32(minus_one_becomes) } else { step.into_bf16() };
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

/// One accumulate step: two terms and the old value, each rounded to a grid that the largest exponent sets.
struct Step<S: Simd> {
    simd: S,
    /// Two to the power of that exponent.
    scale: S::Lanes,
    /// The phase's offset, as an exponent field. The terms have yet to be scaled down by it.
    offset: u32,
    terms: [S::Lanes; 2],
    old: S::Lanes,
}

impl<S: Simd> Step<S> {
    /// `2^bits / scale`, with `adjustment` added to its word.
    #[inline(always)]
    fn inverse(&self, bits: u32, adjustment: u32) -> S::Lanes {
        self.simd.int_sub(self.simd.splat(((254 + bits) << 23).wrapping_add(adjustment)), self.scale)
    }

    #[inline(always)]
    fn into_bf16(self) -> S::Lanes {
        // Floats near this count in ones.
        const ANCHOR: f32 = 1.5 * power_of_two(23);
        const SLIVER: u32 = 1 << 11;
        let simd = self.simd;
        let mut sum = simd.fma(self.old, self.inverse(10, SLIVER), simd.splat_float(ANCHOR));
        for term in self.terms {
            // A term is rounded twice, first to a grid 2^13 times as fine, which moves the tie by half a step of that.
            let half = simd.splat_float(0.5 + power_of_two(-14));
            sum = simd.add_floor(sum, simd.fma(term, self.inverse(10, self.offset.wrapping_neg()), half));
        }
        let sum = simd.fma(sum, simd.splat_float(power_of_two(-10)), simd.splat_float(-ANCHOR * power_of_two(-10)));
        simd.and(simd.int_add(simd.mul(sum, self.scale), simd.splat(0x8000)), simd.splat(BF16))
    }

    #[inline(always)]
    fn into_f32(self, minus_one_becomes: S::Lanes) -> S::Lanes {
        let simd = self.simd;
        // A full half would round an odd integer above 2^23 up.
        let almost_half = simd.or(simd.and(self.old, simd.splat(SIGN)), simd.splat_float(0.5f32.next_down()));
        let mut sum = simd.truncate_to_int(simd.fma(self.old, self.inverse(23, 0), almost_half));
        for term in self.terms {
            let steps = simd.fma(term, self.inverse(23, self.offset.wrapping_neg()), simd.splat_float(0.5));
            sum = simd.int_add(sum, simd.floor_to_int(steps));
        }
        let sum = simd.replace(sum, simd.splat(u32::MAX), minus_one_becomes);
        // The conversion ties to even. Adding its error back, plus a sliver of the sum, ties away from zero.
        let nearest = simd.to_float(sum);
        let error = simd.to_float(simd.int_sub(sum, simd.truncate_to_int(nearest)));
        let rounded = simd.add(nearest, simd.fma(nearest, simd.splat_float(power_of_two(-32)), error));
        simd.mul(rounded, simd.int_sub(self.scale, simd.splat(23 << 23)))
    }
}

const fn power_of_two(exponent: i32) -> f32 {
    f32::from_bits(((127 + exponent) as u32) << 23)
}
