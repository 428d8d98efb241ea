//! The matrix product, exactly, with one fused multiply-add for each product and phase.
//!
//! Each group of eight products is summed on its own anchor, which all phases share.
//!
//! A row that is zero in both the left tile and DST stays zero. So the rows below the last other one are left out, and
//! a decoder's tile with one row in use costs little more than unpacking the right tile.

use std::cell::Cell;

use tt_kernel_ir::tile_index;

use super::Vector;
use super::anchored::{FLOOR, GREATEST, LEAST_GROUP, Range, Step, TO_ANCHOR, Watch, is_moderate, power_of_two, slices};
use super::simd::Simd;
use crate::arithmetic::Block;
use crate::layout::{ELEMENTS, SIDE};
use crate::ops::matmul_by_dots;
use crate::settings::Settings;
use crate::slot::Slot;
use crate::word::{BF16, INFINITY, SIGN, Words};

/// The vectors of outputs that are worked on together, two to a row.
const USUAL_PATCH: usize = 8;
const ONE_ROW_PATCH: usize = 2;
/// A product has 12 bits, so this factor moves it by less than its last one.
const SLIVER: f32 = 1.0 + power_of_two(-14);

/// A tile, ready to be multiplied.
struct Operand {
    slices: [Words; 2],
    /// For each term of a group, its exponent in the low half, and in the high half that of the same term in the
    /// second group. They lie as in a `bf16`: on the right as `[face][term][column]`, on the left `[face][row][term]`.
    exponents: Words,
    range: Range,
}

impl Operand {
    const EMPTY: Self = Self { slices: [Words::ZERO; 2], exponents: Words::ZERO, range: Range::EMPTY };

    /// Prepares the right tile, which was unpacked into the first slice.
    #[inline(always)]
    fn split_right<S: Simd>(&mut self, simd: S) {
        self.range = Range::EMPTY;
        self.split::<S, true, ELEMENTS>(simd, 0);
    }

    /// The same for the first `height` rows of the left tile.
    #[inline(always)]
    fn split_left<S: Simd>(&mut self, simd: S, height: usize) {
        self.range = Range::EMPTY;
        if height == SIDE {
            return self.split::<S, false, ELEMENTS>(simd, 0);
        }
        for row in (0..height as u32).step_by(2) {
            for column in [0, 16] {
                self.split::<S, false, 32>(simd, tile_index(row, column) as usize);
            }
        }
    }

    /// Prepares `LEN` elements from `start`, which are whole pairs of a face's rows.
    #[inline(always)]
    fn split<S: Simd, const RIGHT: bool, const LEN: usize>(&mut self, simd: S, start: usize) {
        let [upper, lower] = &mut self.slices;
        self.range = self.range.with(&upper[start..][..LEN]);

        let to_second_group = if RIGHT { 8 * 16 } else { 8 };
        for vector in 0..LEN / 2 / S::WIDTH {
            let pair = start / 2 + vector * S::WIDTH;
            let first = pair + pair / to_second_group * to_second_group;
            let (first, second) = match RIGHT {
                true => (simd.load(&upper[first..]), simd.load(&upper[first + to_second_group..])),
                false => simd.load_half_rows(&upper[first..]),
            };
            let fields = [exponent_field::<S, RIGHT>(simd, first), exponent_field::<S, RIGHT>(simd, second)];
            simd.store(simd.or(simd.lower_high_half(fields[0]), fields[1]), &mut self.exponents[pair..]);
        }

        for vector in 0..LEN / S::WIDTH {
            let index = start + vector * S::WIDTH;
            let mut parts = slices::<S, RIGHT>(simd, simd.load(&upper[index..]));
            if !RIGHT {
                for part in &mut parts {
                    *part = simd.mul(*part, simd.splat_float(SLIVER));
                }
            }
            simd.store(parts[0], &mut upper[index..]);
            simd.store(parts[1], &mut lower[index..]);
        }
    }
}

/// The exponents, without their bias on the right. A zero has the least, so that no product with it is the largest.
#[inline(always)]
fn exponent_field<S: Simd, const RIGHT: bool>(simd: S, words: S::Lanes) -> S::Lanes {
    let bias: u32 = if RIGHT { 127 << 23 } else { 0 };
    let field = simd.int_sub(simd.and(words, simd.splat(INFINITY)), simd.splat(bias));
    simd.replace(field, simd.splat(bias.wrapping_neg()), simd.splat(SIGN))
}

/// Working memory, kept between calls because clearing it would cost a tenth of a product.
struct Scratch {
    left: Operand,
    rights: Vec<Operand>,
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
    Box::new(Scratch { left: Operand::EMPTY, rights: Vec::new() })
}

#[inline(always)]
pub fn matmul<S: Simd>(simd: S, settings: Settings, block: Block, dst: &mut [Slot]) {
    let mut scratch = take_scratch(block.columns);
    let Scratch { left, rights } = &mut *scratch;
    for k in 0..block.inner {
        for (column, right) in rights[..block.columns].iter_mut().enumerate() {
            block.unpack_right(settings, k, column, &mut right.slices[0]);
            right.split_right(simd);
        }
        for row in 0..block.rows {
            block.unpack_left(settings, row, k, &mut left.slices[0]);
            let slots = &mut dst[row * block.columns..][..block.columns];
            let height = height_to_compute(&left.slices[0], slots);
            left.split_left(simd, height);
            for (column, (right, slot)) in rights.iter().zip(slots).enumerate() {
                let done = match height {
                    1 => try_product::<S, ONE_ROW_PATCH>(simd, settings, [left, right], height, slot),
                    _ => try_product::<S, USUAL_PATCH>(simd, settings, [left, right], height, slot),
                };
                if !done {
                    let pair = block.pair(row, k, column);
                    matmul_by_dots(Vector(simd), settings, pair, std::slice::from_mut(slot));
                }
            }
        }
    }
    SCRATCH.set(Some(scratch));
}

/// The rows, in whole patches, below which the left tile and its slots have only zeros.
#[inline(always)]
fn height_to_compute(left: &Words, slots: &[Slot]) -> usize {
    let mut height = left.height();
    for slot in slots.iter().filter(|slot| !slot.is_blank()) {
        height = height.max(slot.read().height());
    }
    if height == 1 { 1 } else { height.next_multiple_of(USUAL_PATCH / 2) }
}

/// Adds the first `height` rows of the product to `slot`, if floats can compute them exactly.
#[inline(always)]
fn try_product<S: Simd, const PATCH: usize>(
    simd: S,
    settings: Settings,
    [left, right]: [&Operand; 2],
    height: usize,
    slot: &mut Slot,
) -> bool {
    let moderate = !settings.half
        && (slot.is_blank() || is_moderate(&slot.read()[..]))
        && has_moderate_groups::<S, PATCH>(simd, left, right, height);
    match (moderate, settings.wide_dst) {
        (true, true) => multiply::<S, PATCH, true>(simd, settings, [left, right], height, slot),
        (true, false) => multiply::<S, PATCH, false>(simd, settings, [left, right], height, slot),
        (false, _) => false,
    }
}

/// Where a patch of outputs lies.
#[derive(Clone, Copy)]
struct Patch {
    row: usize,
    column: usize,
}

impl Patch {
    /// Those of `PATCH` vectors in the first `height` rows.
    #[inline(always)]
    fn all<S: Simd, const PATCH: usize>(height: usize) -> impl Iterator<Item = Self> {
        let across = 16 / S::WIDTH;
        let count = height.min(SIDE) / (PATCH / 2) * across;
        (0..count).map(move |n| Self { row: n / across * (PATCH / 2), column: n % across * S::WIDTH })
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

/// For each output of a patch, the largest exponents of its two groups in one half of the inner dimension.
#[inline(always)]
fn largest_exponents<S: Simd, const PATCH: usize>(
    simd: S,
    left: &Operand,
    right: &Operand,
    patch: Patch,
    half: usize,
) -> [S::Lanes; PATCH] {
    let lefts = &left.exponents[patch.left(half) / 2..][..PATCH / 2 * 8];
    let rights = &right.exponents[half * 256 + patch.column..][..256 - 16 + S::WIDTH];
    let mut maxima = [simd.splat(0); PATCH];
    for k in 0..8 {
        for n in 0..PATCH {
            let (a, b) = (simd.load(&rights[n % 2 * 128 + k * 16..]), simd.splat(lefts[n / 2 * 8 + k]));
            maxima[n] = simd.halves_max(maxima[n], simd.halves_add(a, b));
        }
    }
    maxima
}

/// Whether every group is empty or of moderate size.
#[inline(always)]
fn has_moderate_groups<S: Simd, const PATCH: usize>(simd: S, left: &Operand, right: &Operand, height: usize) -> bool {
    if !(left.range.lies_within(1, 254) && right.range.lies_within(1, 254)) {
        return false;
    }
    if left.range.times(right.range).lies_within(LEAST_GROUP + 127, GREATEST + 127) {
        return true;
    }
    // Tiny elements, as a softmax leaves, do no harm in a group that also has a larger one.
    let mut range = Range::EMPTY;
    let mut pairs = [0; USUAL_PATCH * 16];
    for patch in Patch::all::<S, PATCH>(height) {
        for half in 0..2 {
            for (n, largest) in largest_exponents::<S, PATCH>(simd, left, right, patch, half).into_iter().enumerate() {
                simd.store(largest, &mut pairs[n * S::WIDTH..]);
            }
            for &pair in &pairs[..PATCH * S::WIDTH] {
                range.include(pair << 16);
                range.include(pair & BF16);
            }
        }
    }
    range.lies_within(LEAST_GROUP, GREATEST)
}

/// Adds the product to `slot`. If Wormhole's fault strikes, its values stay as they were and this returns false.
#[inline(always)]
fn multiply<S: Simd, const PATCH: usize, const WIDE: bool>(
    simd: S,
    settings: Settings,
    [left, right]: [&Operand; 2],
    height: usize,
    slot: &mut Slot,
) -> bool {
    let zero = simd.splat(0);
    let copy;
    let old = if WIDE && !slot.is_blank() {
        copy = slot.read().clone();
        &copy
    } else {
        &Words::ZERO
    };
    let dst = slot.update();
    let mut watch = Watch::new(simd);
    for patch in Patch::all::<S, PATCH>(height) {
        let mut anchors = [[[zero; PATCH]; 2]; 2];
        let mut sums = [zero; PATCH];
        for n in 0..PATCH {
            sums[n] = simd.load(&dst[patch.output(n)..]);
        }
        for (half, [first, second]) in anchors.iter_mut().enumerate() {
            let largest = largest_exponents::<S, PATCH>(simd, left, right, patch, half);
            for n in 0..PATCH {
                let pair = simd.halves_max(largest[n], simd.splat(FLOOR * 0x80_0080));
                first[n] = simd.int_add(simd.raise_low_half(pair), simd.splat(TO_ANCHOR));
                second[n] = simd.int_add(simd.and(pair, simd.splat(BF16)), simd.splat(TO_ANCHOR));
            }
        }

        for &phase in settings.phases() {
            for (half, anchors) in anchors.iter().enumerate() {
                let lefts = &left.slices[usize::from(phase.low_b)][patch.left(half)..][..PATCH / 2 * 16];
                let rights = &right.slices[usize::from(phase.low_a)][half * 512 + patch.column..];
                let rights = &rights[..512 - 16 + S::WIDTH];
                let first = group(simd, lefts, rights, &anchors[0]);
                let second = group(simd, &lefts[8..], &rights[8 * 16..], &anchors[1]);
                for n in 0..PATCH {
                    let (anchor, terms) = (simd.positive_max(anchors[0][n], anchors[1][n]), [first[n], second[n]]);
                    sums[n] = Step { simd, phase, anchor, terms, old: sums[n] }.run::<WIDE>(&mut watch);
                }
            }
        }

        for n in 0..PATCH {
            simd.store(sums[n], &mut dst[patch.output(n)..]);
        }
    }
    if WIDE && watch.saw_fault(simd, settings.arch) {
        dst.clone_from(old);
        return false;
    }
    true
}

/// The sum of eight rounded products, for each output of a patch.
#[inline(always)]
fn group<S: Simd, const PATCH: usize>(
    simd: S,
    lefts: &[u32],
    rights: &[u32],
    anchors: &[S::Lanes; PATCH],
) -> [S::Lanes; PATCH] {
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
