//! Tests of a float's class, positions in the tile, and what the other functions share.

use super::{exponent, is_blackhole, is_wide, twice_lane, vector_number};
use crate::vector;

pub(crate) const SIGN: u32 = 1 << 31;
pub(crate) const INFINITY_BITS: i32 = 0x7F80_0000;
/// Adding this to a float below 2^22 rounds it to an integer, which the low bits of the sum then hold.
pub(crate) const ROUNDER: f32 = 12_582_912.0;
/// Below this, `x + x³` is `x`.
pub(crate) const TINY: f32 = 1.0 / 4096.0;

#[vector]
pub(crate) fn bits(x: f32) -> i32 {
    x.to_bits() as i32
}

#[vector]
pub(crate) fn float(bits: i32) -> f32 {
    f32::from_bits(bits as u32)
}

/// Whether the sign bit is set, as it is in -0.
#[vector]
pub fn is_sign_negative(x: f32) -> bool {
    bits(x) < 0
}

/// Whether the sign bit is clear.
#[vector]
pub fn is_sign_positive(x: f32) -> bool {
    bits(x) >= 0
}

/// Whether `x` is NaN.
#[vector]
pub fn is_nan(x: f32) -> bool {
    INFINITY_BITS - bits(x.abs()) < 0
}

/// Whether `x` is an infinity.
#[vector]
pub fn is_infinite(x: f32) -> bool {
    bits(x.abs()) == INFINITY_BITS
}

/// Whether `x` is neither an infinity nor NaN.
#[vector]
pub fn is_finite(x: f32) -> bool {
    exponent(x) != 128
}

/// Whether `x` is a zero or a denormal.
#[vector]
pub(crate) fn is_zero(x: f32) -> bool {
    exponent(x) == -127
}

/// `a < limit`, for a positive `limit` and an `a` without a sign. It is false for NaN.
#[vector]
pub(crate) fn is_below(a: f32, limit: f32) -> bool {
    bits(a) - bits(limit) < 0
}

/// `result`, unless `x` is NaN.
#[vector]
pub(crate) fn unless_nan(x: f32, result: f32) -> f32 {
    if x.is_nan() { x } else { result }
}

/// On Blackhole, a positive NaN if `x` is NaN, and else a finite number of about 2 or more.
#[vector]
pub(crate) fn finite_unless_nan(x: f32) -> f32 {
    float(bits(x * x + 2.0) - 1)
}

/// `result`, in a form whose NaN survives the rounding to a 16-bit DST on Wormhole.
#[vector]
pub(crate) fn keeping_nan(result: f32) -> f32 {
    if !is_wide() && !is_blackhole() && result.is_nan() { f32::NAN } else { result }
}

/// The same for a result that also takes the sign of `sign`, even if it is zero.
#[vector]
pub(crate) fn signed_keeping_nan(result: f32, sign: f32) -> f32 {
    let signed = result.copysign(sign);
    if !is_wide() && !is_blackhole() && result.is_nan() { f32::NAN } else { signed }
}

/// `result` with the sign of `x`, for a function that is `x` itself near zero. A NaN stays too.
#[vector]
pub(crate) fn odd(x: f32, result: f32) -> f32 {
    let signed = result.copysign(x);
    let a = x.abs();
    if !is_below(a, TINY) && INFINITY_BITS - bits(a) >= 0 { signed } else { x }
}

/// The first 12 bits of `x`. The product of two such numbers is exact.
#[vector]
pub(crate) fn high_part(x: f32) -> f32 {
    f32::from_bits(x.to_bits() & 0xFFFF_F000)
}

/// The row of the tile that the element lies in, from 0 to 31.
#[vector]
pub fn row() -> u32 {
    (vector_number() & 16) + ((vector_number() & 6) << 1) + (twice_lane() >> 4)
}

/// Its column.
#[vector]
pub fn column() -> u32 {
    ((vector_number() & 8) << 1) + (vector_number() & 1) + (twice_lane() & 14)
}
