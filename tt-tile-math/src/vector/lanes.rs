//! The matrix unit for any operands, in 32-bit integers and without branches, so that loops over it vectorise.

use tt_kernel_ir::Arch;

use crate::settings::{Phase, Settings};
use crate::word::{FRACTION, SIGN, exponent, is_zero, significand};

/// A product or a sum of products, worth `value * 2^(exponent - bias - 10)`.
#[derive(Clone, Copy, Default)]
struct Term {
    value: i32,
    exponent: i32,
}

#[inline(always)]
pub fn add(settings: Settings, a: u32, b: u32) -> u32 {
    let largest = exponent(a).max(exponent(b));
    let sum = with_sign(a, shift_up(significand(a, 11) as i32, largest - exponent(a)))
        + with_sign(b, shift_up(significand(b, 11) as i32, largest - exponent(b)));
    encode(settings, sum, largest + 13)
}

#[inline(always)]
pub fn multiply(settings: Settings, phase: Phase, a: u32, b: u32, old: u32) -> (u32, bool) {
    let exponent = product_exponent(settings, phase, a, b).max(0);
    let value = with_sign(a ^ b, product(phase, a, b));
    accumulate(settings, [Term { value: if exponent == 0 { 0 } else { value }, exponent }], old)
}

#[inline(always)]
pub fn dot(settings: Settings, phase: Phase, pair: impl Fn(usize, usize) -> (u32, u32), sums: &mut [u32; 16]) -> u16 {
    let (mut values, mut largest) = ([[0; 16]; 2], [[0; 16]; 2]);
    for k in 0..16 {
        for (lane, largest) in largest[k / 8].iter_mut().enumerate() {
            let (a, b) = pair(k, lane);
            *largest = product_exponent(settings, phase, a, b).max(*largest);
        }
    }
    for k in 0..16 {
        for (lane, value) in values[k / 8].iter_mut().enumerate() {
            let (a, b) = pair(k, lane);
            let shift = largest[k / 8][lane] - product_exponent(settings, phase, a, b);
            *value += with_sign(a ^ b, shift_up(product(phase, a, b), shift));
        }
    }
    let mut faults = 0;
    for (lane, sum) in sums.iter_mut().enumerate() {
        let term = |group: usize| {
            let exponent = largest[group][lane];
            Term { value: if exponent == 0 { 0 } else { values[group][lane] }, exponent }
        };
        let (new, struck) = accumulate(settings, [term(0), term(1)], *sum);
        *sum = new;
        faults |= u32::from(struck) << lane;
    }
    faults as u16
}

#[inline(always)]
fn product(phase: Phase, a: u32, b: u32) -> i32 {
    (phase.slice_a(significand(a, 11)) * phase.slice_b(significand(b, 11))) as i32
}

#[inline(always)]
fn product_exponent(settings: Settings, phase: Phase, a: u32, b: u32) -> i32 {
    if is_zero(a) | is_zero(b) { 0 } else { exponent(a) + exponent(b) - (settings.bias() + phase.offset()) }
}

/// The new value of DST, and whether Wormhole's fault struck.
#[inline(always)]
fn accumulate<const N: usize>(settings: Settings, terms: [Term; N], old: u32) -> (u32, bool) {
    let mut largest = exponent(old);
    for term in terms {
        largest = largest.max(term.exponent);
    }
    let (half, kept) = if settings.wide_dst { (0, -1) } else { (1 << 12, -1 << 13) };
    let mut sum = with_sign(old, (shift_up(significand(old, 24) as i32, largest - exponent(old)) + half) & kept);
    for term in terms {
        sum += (shift_up(term.value << 13, largest - term.exponent) + half) & kept;
    }
    let struck = (settings.arch == Arch::Wormhole) & (sum == -1);
    if settings.wide_dst {
        // Rounding to 24 bits here leaves the conversion to a float, which ties to even, nothing to round.
        let mut dropped = sum.abs() >> 24;
        for shift in [1, 2, 4] {
            dropped |= dropped >> shift;
        }
        sum = if struck { -1 << 27 } else { with_sign(sum as u32, (sum.abs() + ((dropped + 1) >> 1)) & !dropped) };
    }
    (encode(settings, sum, largest), struck)
}

/// The DST word for `sum * 2^(scale - bias - 23)`, where `sum` has at most 24 significant bits.
#[inline(always)]
fn encode(settings: Settings, sum: i32, scale: i32) -> u32 {
    let dropped = FRACTION >> (settings.precision() - 1);
    let rounded = ((sum as f32).to_bits() + dropped.div_ceil(2)) & !dropped;
    let field = exponent(rounded) + scale - (127 + 23);
    let (limit, saturated) = settings.overflow();
    let magnitude = if field >= limit { saturated } else { (field as u32) << 23 | rounded & FRACTION };
    if (sum == 0) | (field <= 0) { 0 } else { rounded & SIGN | magnitude }
}

/// `n / 2^shift` for `shift >= 0`, to nearest with ties toward +infinity.
#[inline(always)]
fn shift_up(n: i32, shift: i32) -> i32 {
    ((n << 1 >> (shift as u32).min(31)) + 1) >> 1
}

#[inline(always)]
fn with_sign(word: u32, magnitude: i32) -> i32 {
    if (word as i32) < 0 { -magnitude } else { magnitude }
}
