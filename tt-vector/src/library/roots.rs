//! Reciprocals, quotients and roots: a guess from the bits, and then Newton's steps.

use super::*;
use crate::vector;

/// `1 / x` for a positive `x` between 2^-100 and 2^100, to the last bit or so.
#[vector]
pub(crate) fn precise_inverse(x: f32) -> f32 {
    let mut y = if is_blackhole() { estimate_recip(x) } else { float(0x7EF3_11C3 - bits(x)) };
    for _ in 0..2 {
        let error = 1.0 - x * y;
        y += y * if is_blackhole() { error } else { error * error + error };
    }
    y
}

/// The same, as accurate as DST needs.
#[vector]
pub(crate) fn inverse(x: f32) -> f32 {
    if is_wide() {
        return precise_inverse(x);
    }
    let mut y = if is_blackhole() { estimate_recip(x) } else { float(0x7EF3_11C3 - bits(x)) };
    for _ in 0..if is_blackhole() { 1 } else { 2 } {
        y += y * (1.0 - x * y);
    }
    y
}

/// Newton's steps end below the true value, so a result of just 2^-126 would underflow. With one step, this much makes
/// up for that.
const UPWARDS: f32 = 1.0 / 8192.0;

/// `1 / x` for any `x`, on Blackhole.
#[vector]
fn recip_from_estimate(x: f32, is_precise: bool) -> f32 {
    // The estimate for 2^126 is zero, and that for the number before it is right. The chip rounds 2^-126 back up.
    let lowered = x * (1.0 - f32::EPSILON / 2.0) - 0.0;
    let y = estimate_recip(lowered);
    let factor = if is_precise { 2.0 - x * y } else { (2.0 + UPWARDS / 2.0) - lowered * y };
    // For zero and infinity the estimate is right and the factor is NaN, which this mask makes finite. Its bit 30 is
    // the top bit of the fraction, which is set in the chip's NaN.
    let mask = lowered.to_bits() << 8 | 0x3FFF_FFFF;
    let y = y * f32::from_bits(factor.to_bits() & mask) - 0.0;
    if is_precise { y * f32::from_bits((2.0 - x * y).to_bits() & mask) - 0.0 } else { y }
}

/// `1 / |x|` with either sign, for any `x` but NaN.
#[vector]
fn recip_of_parts(x: f32, is_precise: bool) -> f32 {
    let m = with_exponent_field(x.abs(), 128);
    let mut minus_y = polynomial(m, &[-1.060606, 0.363636, -0.040404]);
    for _ in 0..if is_precise { 2 } else { 1 } {
        minus_y += minus_y * (m * minus_y + if is_precise { 1.0 } else { 1.0 + UPWARDS });
    }
    // The flipped exponent is infinite for zero, and zero for infinity.
    minus_y * float(!bits(x) & INFINITY_BITS)
}

#[vector]
fn recip_within(x: f32, is_precise: bool) -> f32 {
    if is_blackhole() {
        recip_from_estimate(x, is_precise)
    } else {
        unless_nan(x, recip_of_parts(x, is_precise).copysign(x))
    }
}

/// `1 / x`.
#[vector]
pub fn recip(x: f32) -> f32 {
    recip_within(x, is_wide())
}

/// A factor for both sides of a quotient, with which the reciprocal of `divisor` does not underflow.
#[vector]
fn headroom(divisor: f32) -> f32 {
    if exponent(divisor) - 64 < 0 { 1.0 } else { 1.0 / 65536.0 }
}

/// `a / b`, but for the sign of a zero. With `is_exact` its residue is, which takes more registers.
#[vector]
pub(crate) fn corrected_quotient(a: f32, b: f32, is_exact: bool) -> f32 {
    let factor = headroom(b);
    let divisor = b * factor;
    let dividend = a * factor;
    let y = if is_constant(divisor.to_bits()) { 1.0 / divisor } else { recip_within(divisor, true) };
    let residue = if is_exact {
        let minus_high = high_part(-(dividend * y));
        let divisor_high = high_part(divisor);
        let residue = divisor_high * minus_high + dividend;
        let residue = (divisor - divisor_high) * minus_high + residue;
        let rough = dividend * y;
        residue - divisor * (rough + minus_high)
    } else {
        dividend - divisor * (dividend * y)
    };
    let rough = dividend * y;
    let corrected = residue * y + rough;
    // The residue is small unless something was infinite. Of a tiny operand or quotient, its parts underflow.
    let is_sound = exponent(residue) - exponent(dividend) + 8 < 0 && exponent(dividend) + 80 >= 0;
    let has_parts = !is_exact || exponent(divisor.abs().min(rough.abs())) + 80 >= 0;
    // A 16-bit DST can afford two more units, with which a quotient of just 2^-126 does not underflow.
    let fallback = if is_wide() { rough } else { dividend * (y * (1.0 + 2.0 * f32::EPSILON)) };
    if is_sound && has_parts { corrected } else { fallback }
}

/// The same, as accurate as DST needs.
#[vector]
pub(crate) fn unsigned_quotient(a: f32, b: f32, is_exact: bool) -> f32 {
    if is_wide() {
        return corrected_quotient(a, b, is_exact);
    }
    let factor = headroom(b);
    a * factor * recip(b * factor)
}

/// `a / b`. In a 32-bit DST it is nearly always rounded as IEEE rounds, and so a little better than the operator. In a
/// 16-bit DST it is cheaper than the operator, which is always good for an `f32`.
#[vector]
pub fn div(a: f32, b: f32) -> f32 {
    let sign = float(bits(a) ^ bits(b));
    signed_keeping_nan(unsigned_quotient(a, b, true), sign)
}

/// `1 / sqrt(x)` within 10^-4, for a positive normal `x`.
#[vector]
fn rough_rsqrt(x: f32) -> f32 {
    let y = f32::from_bits(0x5F37_5A86 - (x.to_bits() >> 1));
    let error = 1.0 - x * y * y;
    (error * 0.375 + 0.5) * error * y + y
}

/// The square root of a positive normal number.
#[vector]
pub(crate) fn ordinary_sqrt(x: f32) -> f32 {
    if !is_wide() {
        return x * rough_rsqrt(x);
    }
    // With `m` between 1 and 4, the residue neither underflows nor overflows.
    let twice_half = (x.to_bits() + 0x80_0000) & 0xFF00_0000;
    let m = f32::from_bits(x.to_bits() - twice_half + 0x4000_0000);
    let y = rough_rsqrt(m);
    let rough = m * y;
    let root = (m - rough * rough) * (y * 0.5) + rough;
    f32::from_bits(root.to_bits() + (twice_half >> 1) - 0x2000_0000)
}

/// The square root.
#[vector]
pub fn sqrt(x: f32) -> f32 {
    let root = ordinary_sqrt(x);
    let root = if x.is_finite() { root } else { x };
    let root = if x.is_sign_negative() { f32::NAN } else { root };
    if is_zero(x) { x } else { root }
}

/// `1 / sqrt(x)`.
#[vector]
pub fn rsqrt(x: f32) -> f32 {
    let mut y = rough_rsqrt(x);
    if is_wide() {
        y += (1.0 - x * y * y) * (y * 0.5);
    }
    let y = if bits(x) == INFINITY_BITS { 0.0 } else { y };
    let y = if bits(x) >= 0 && INFINITY_BITS - bits(x) >= 0 { y } else { f32::NAN };
    if is_zero(x) { f32::INFINITY.copysign(x) } else { y }
}

/// The cube root.
#[vector]
pub fn cbrt(x: f32) -> f32 {
    let a = x.abs();
    // A third of the bits, from a constant, is near `1 / cbrt(a)`.
    let mut y = f32::from_bits(round_to_u16(sign_magnitude_to_f32(a.to_bits()) * (-1.0 / 196_608.0) + 21_666.1) << 16);
    if is_wide() {
        let error = 1.0 - a * y * y * y;
        y += y * error * (error * (2.0 / 9.0) + 1.0 / 3.0);
    }
    let rough = a * y * y;
    let error = 1.0 - rough * y;
    let series = if is_wide() { error * (5.0 / 9.0) + 2.0 / 3.0 } else { polynomial(error, &[0.6667, 0.562, 0.494]) };
    let root = (rough * error * series + rough).copysign(x);
    if x.is_finite() && !is_zero(x) { root } else { x }
}
