//! Sums and products of whole tiles on the matrix unit: in floats if they are moderate, otherwise in integers.

use super::anchored::{FLOOR, GREATEST, LEAST_GROUP, Range, Step, TO_ANCHOR, Watch, is_moderate, slices};
use super::lanes;
use super::simd::Simd;
use crate::layout::{ELEMENTS, SIDE};
use crate::marks::Mishaps;
use crate::settings::Settings;
use crate::word::{BF16, INFINITY, SIGN, Words, is_zero};

/// The rows in a batch of the widest vectors.
const STRIP_ROWS: usize = 4;

#[inline(always)]
pub fn add(settings: Settings, a: &mut Words, b: &Words) {
    let larger = |a: u32, b: u32| (a & INFINITY).max(b & INFINITY);
    let mut range = Range::EMPTY;
    for index in 0..ELEMENTS {
        range.include(larger(a[index], b[index]));
    }
    if settings.half || !range.lies_within(FLOOR, GREATEST) {
        for index in 0..ELEMENTS {
            a[index] = lanes::add(settings, a[index], b[index]);
        }
        return;
    }

    let (half, kept) = if settings.wide_dst { (0, !0) } else { (0x8000, BF16) };
    a.merge(b, |a, b| {
        let anchor = f32::from_bits(larger(a, b).max(FLOOR << 23) + TO_ANCHOR);
        // An operand has 11 bits, so the last bit of its word can be the sliver.
        let sum = anchor + f32::from_bits(a | 1) + f32::from_bits(b | 1) - anchor;
        (sum.to_bits() + half) & kept
    });
}

#[inline(always)]
pub fn multiply<S: Simd>(simd: S, settings: Settings, a: &Words, b: &Words, sums: &mut Words, mishaps: &mut Mishaps) {
    // Below these rows the products and the sums are zero, and stay so.
    let height = a.height().max(sums.height()).next_multiple_of(STRIP_ROWS);
    if !settings.half && are_moderate(a, b, sums, height) {
        if !settings.wide_dst {
            multiply_moderate::<S, false>(simd, settings, a, b, sums, height);
            return;
        }
        let old = sums.clone();
        if !multiply_moderate::<S, true>(simd, settings, a, b, sums, height).saw_fault(simd, settings.arch) {
            return;
        }
        *sums = old;
    }

    for &phase in settings.phases() {
        for (line, sums) in sums.as_chunks_mut().0.iter_mut().enumerate() {
            let first = 16 * line;
            mishaps.watch(
                sums,
                (first, 1),
                #[inline(always)]
                |sums| {
                    let mut faults = 0;
                    for (lane, sum) in sums.iter_mut().enumerate() {
                        let (new, struck) = lanes::multiply(settings, phase, a[first + lane], b[first + lane], *sum);
                        *sum = new;
                        faults |= u32::from(struck) << lane;
                    }
                    faults as u16
                },
            );
        }
    }
}

/// Whether the factors, the products and the sums in the first `height` rows are all moderate.
#[inline(always)]
fn are_moderate(a: &Words, b: &Words, sums: &Words, height: usize) -> bool {
    let mut factors = Range::EMPTY;
    let mut products = Range::EMPTY;
    let mut sums_are_moderate = true;
    for face in 0..4 {
        let elements = 256 * face..256 * face + 16 * height.saturating_sub(face / 2 * 16).min(16);
        for (&a, &b) in a[elements.clone()].iter().zip(&b[elements.clone()]) {
            factors.include(a & !SIGN);
            factors.include(b & !SIGN);
            products.include(if is_zero(a) | is_zero(b) { 0 } else { (a & INFINITY) + (b & INFINITY) });
        }
        sums_are_moderate &= is_moderate(&sums[elements]);
    }
    sums_are_moderate && factors.lies_within(1, 254) && products.lies_within(LEAST_GROUP + 127, GREATEST + 127)
}

#[inline(always)]
fn multiply_moderate<S: Simd, const WIDE: bool>(
    simd: S,
    settings: Settings,
    a: &Words,
    b: &Words,
    sums: &mut Words,
    height: usize,
) -> Watch<S> {
    // Each phase waits for the one before, so several vectors take turns.
    const BATCH: usize = 8;
    let zero = simd.splat(0);
    let mut watch = Watch::new(simd);
    for batch in 0..height.min(SIDE) * SIDE / (BATCH * S::WIDTH) {
        // Half of a batch lies in a left face, and half at the same place in the right one.
        let left = batch * BATCH / 2 * S::WIDTH;
        let at = |n: usize| left + left / 256 * 256 + n / 2 * S::WIDTH + n % 2 * 256;
        let mut factors = [([zero; 2], [zero; 2], zero); BATCH];
        for (n, factors) in factors.iter_mut().enumerate() {
            let (a, b) = (simd.load(&a[at(n)..]), simd.load(&b[at(n)..]));
            let power = simd.mul(simd.and(a, simd.splat(INFINITY)), simd.and(b, simd.splat(INFINITY)));
            let anchor = simd.int_add(simd.positive_max(power, simd.splat(FLOOR << 23)), simd.splat(TO_ANCHOR));
            *factors = (slices::<S, true>(simd, a), slices::<S, false>(simd, b), anchor);
        }
        for &phase in settings.phases() {
            for (n, (a, b, anchor)) in factors.iter().enumerate() {
                let terms = [simd.mul(a[usize::from(phase.low_a)], b[usize::from(phase.low_b)])];
                let step = Step { simd, phase, anchor: *anchor, terms, old: simd.load(&sums[at(n)..]) };
                simd.store(step.run::<WIDE>(&mut watch), &mut sums[at(n)..]);
            }
        }
    }
    watch
}
