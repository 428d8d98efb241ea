//! Rounding to whole numbers, and remainders. All are exact.

use super::*;
use crate::vector;

/// The whole part of `|x|`, if that is below 2^23.
#[vector]
fn whole_magnitude(x: f32) -> f32 {
    let whole = f32::from_bits(x.abs().to_bits() & shift(u32::MAX, 23 - exponent(x)));
    if exponent(x) < 0 { 0.0 } else { whole }
}

/// `magnitude` with the sign of `x`, or `x` itself if that is too large to have a fraction.
#[vector]
fn unless_whole(x: f32, magnitude: f32) -> f32 {
    let signed = magnitude.copysign(x);
    if exponent(x) - 23 < 0 { signed } else { x }
}

/// The whole number next to `x` in the direction of zero.
#[vector]
pub fn trunc(x: f32) -> f32 {
    unless_whole(x, whole_magnitude(x))
}

/// Rounds away from zero where `is_away` holds, and else towards it.
#[vector]
fn directed(x: f32, is_away: bool) -> f32 {
    let whole = whole_magnitude(x);
    let next = whole + 1.0;
    unless_whole(x, if is_away && !is_zero(x.abs() - whole) { next } else { whole })
}

/// The greatest whole number that is at most `x`.
#[vector]
pub fn floor(x: f32) -> f32 {
    directed(x, x.is_sign_negative())
}

/// The least whole number that is at least `x`.
#[vector]
pub fn ceil(x: f32) -> f32 {
    directed(x, x.is_sign_positive())
}

/// The nearest whole number, with ties away from zero, as in Rust.
#[vector]
pub fn round(x: f32) -> f32 {
    unless_whole(x, whole_magnitude(x.abs() + 0.49999997))
}

/// The nearest whole number, with ties to even, as in PyTorch and ONNX.
#[vector]
pub fn round_ties_even(x: f32) -> f32 {
    unless_whole(x, x.abs() + 8_388_608.0 - 8_388_608.0)
}

/// `x - trunc(x)`.
#[vector]
pub fn fract(x: f32) -> f32 {
    let rest = x - x.trunc();
    if x.is_finite() { rest } else { f32::NAN }
}

/// The places by which each step of [`fmod`] shifts the dividend.
const STEP: i32 = 11;

/// The remainder with the sign of `a`, which is `a % b`. It is a long division, and takes as long for any operands.
#[vector]
pub fn fmod(a: f32, b: f32) -> f32 {
    let divisor = with_exponent_field(b.abs(), 127);
    let y = precise_inverse(divisor);
    let minus_high = high_part(-divisor);
    let minus_low = -divisor - minus_high;
    let mut places = exponent(a) - exponent(b);
    let mut rest = with_exponent_field(a.abs(), 127);
    // The exponents differ by at most 253. A digit has 12 bits, so both of its products are exact.
    for _ in 0..23 {
        // An integer lies on the same side of zero as the float with its bits.
        let later = float(places - STEP);
        rest *= with_exponent_field(1.0, bits(later.min(0.0)) + (127 + STEP));
        places = bits(later.max(0.0));
        let digit = rest * y + ROUNDER - ROUNDER;
        rest = digit * minus_low + (digit * minus_high + rest);
    }
    let raised = rest - minus_high - minus_low;
    let rest = if rest < 0.0 { raised } else { rest } * float(bits(b) & INFINITY_BITS);
    let rest = rest.copysign(a);
    let rest = if exponent(a) - exponent(b) < 0 { a } else { rest };
    if a.is_finite() && !b.is_nan() && b != 0.0 { rest } else { f32::NAN }
}

/// The remainder with the sign of `b`, as in Python and PyTorch.
#[vector]
pub fn remainder(a: f32, b: f32) -> f32 {
    let rest = fmod(a, b);
    let moved = rest + b;
    signed_keeping_nan(if rest != 0.0 && bits(rest) ^ bits(b) < 0 { moved } else { rest }, b)
}
