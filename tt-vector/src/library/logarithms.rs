//! Logarithms, powers, and the inverse hyperbolic functions.

use std::f32::consts::{LN_2, LOG2_E, LOG10_2, LOG10_E};

use super::*;
use crate::vector;

const SQRT_HALF_BITS: u32 = 0x3F35_04F3;

/// `e` and `f` such that `x = 2^e * (1 + f)`, with `1 + f` between √½ and √2.
#[vector]
fn log_parts(x: f32) -> (f32, f32) {
    let moved = x.to_bits() + (1f32.to_bits() - SQRT_HALF_BITS);
    let f = f32::from_bits(fraction(f32::from_bits(moved)) + SQRT_HALF_BITS) - 1.0;
    (sign_magnitude_to_f32(moved >> 23) - 127.0, f)
}

/// `ln(1 + f)` for such an `f`.
#[vector]
fn small_log1p(f: f32) -> f32 {
    let tail = if is_wide() {
        polynomial(
            f,
            &[
                -0.49999988,
                0.33333325,
                -0.2500161,
                0.20002013,
                -0.1660843,
                0.14180596,
                -0.132475,
                0.12914729,
                -0.0762317,
            ],
        )
    } else {
        polynomial(f, &[-0.49953595, 0.33570722, -0.26991412, 0.17840582])
    };
    f * f * tail + f
}

/// `result` if `x` is positive and finite, and else what any logarithm of `x` is.
#[vector]
fn within_domain(x: f32, result: f32) -> f32 {
    let result = if x.is_finite() { result } else { x };
    let result = if x.is_sign_negative() { f32::NAN } else { result };
    if is_zero(x) { f32::NEG_INFINITY } else { result }
}

/// The natural logarithm.
#[vector]
pub fn log(x: f32) -> f32 {
    let (e, f) = log_parts(x);
    within_domain(x, e * LN_2 + small_log1p(f))
}

/// The logarithm to base 2.
#[vector]
pub fn log2(x: f32) -> f32 {
    let (e, f) = log_parts(x);
    within_domain(x, small_log1p(f) * LOG2_E + e)
}

/// The logarithm to base 10.
#[vector]
pub fn log10(x: f32) -> f32 {
    let (e, f) = log_parts(x);
    within_domain(x, small_log1p(f) * LOG10_E + e * LOG10_2)
}

/// `ln(1 + x)` for a finite `x` above -1.
#[vector]
pub(crate) fn ordinary_log1p(x: f32) -> f32 {
    let sum = x + 1.0;
    let lost = (x - (sum - 1.0)) * inverse(sum.min(1e12));
    let (e, f) = log_parts(sum);
    let y = e * LN_2 + (small_log1p(f) + lost);
    if x.abs() < TINY * TINY { x } else { y }
}

/// `ln(1 + x)`, without the loss of digits near zero.
#[vector]
pub fn log1p(x: f32) -> f32 {
    let y = ordinary_log1p(x);
    let y = if x.is_finite() { y } else { x };
    let sum = x + 1.0;
    let y = if sum.is_sign_negative() { f32::NAN } else { y };
    if is_zero(sum) { f32::NEG_INFINITY } else { y }
}

/// From here on, `x + sqrt(x² ± 1)` is `2x`.
const LARGE: f32 = 67_108_864.0;

/// `ln(1 + small)`, or `ln(2|x|)` if `x` is large.
#[vector]
fn log_of_either(x: f32, small: f32) -> f32 {
    let y = ordinary_log1p(if x.abs() < LARGE { small } else { x.abs() });
    let doubled = y + LN_2;
    if x.abs() < LARGE { y } else { doubled }
}

/// The inverse hyperbolic sine.
#[vector]
pub fn asinh(x: f32) -> f32 {
    let excess = inverse(ordinary_sqrt(x * x + 1.0) + 1.0) * (x * x);
    let y = log_of_either(x, excess + x.abs()).copysign(x);
    if x.is_finite() && !is_below(x.abs(), TINY) { y } else { x }
}

/// The inverse hyperbolic cosine.
#[vector]
pub fn acosh(x: f32) -> f32 {
    let excess = x - 1.0;
    let root = ordinary_sqrt(excess * excess + (excess + excess));
    let y = log_of_either(x, root + (x - 1.0));
    let y = if x == 1.0 { 0.0 } else { y };
    let y = if x.is_finite() { y } else { x };
    if x.is_sign_negative() || exponent(x) < 0 { f32::NAN } else { y }
}

/// The inverse hyperbolic tangent.
#[vector]
pub fn atanh(x: f32) -> f32 {
    let a = x.abs();
    // `2a / (1 - a)`, with its larger part exact.
    let twice = a + a;
    let y = ordinary_log1p(twice * a * inverse(1.0 - a) + twice) * 0.5;
    let y = if a == 1.0 { f32::INFINITY } else { y }.copysign(x);
    let y = if a <= 1.0 { y } else { f32::NAN };
    if a < TINY { x } else { y }
}

/// `log2(|x|)` as a first part of 12 bits and the rest, together good for about 31 bits.
#[vector]
fn extended_log2(x: f32) -> (f32, f32) {
    let (_, f) = log_parts(x.abs());
    // `ln(1 + f)` is `2 * atanh(z)`.
    let y = precise_inverse(f + 2.0);
    let z_high = high_part(f * y);
    let residue = z_high * -2.0 + f;
    let residue = z_high * high_part(-f) + residue;
    let z_low = (z_high * (high_part(f) - f) + residue) * y;
    let square = (z_high * 2.0 + z_low) * z_low + z_high * z_high;
    let series = polynomial(square, &[0.9617967, 0.57707536, 0.41227287, 0.3285233]) * square;
    // 2 / ln 2 in two parts.
    let small = series * z_high + (z_low * (series + 2.88539) + z_high * -3.5210572e-4);
    let main = z_high * 2.8857421875;
    let (e, _) = log_parts(x.abs());
    let high = high_part(e + main + small);
    (high, e - high + main + small)
}

/// `|x|^y`.
#[vector]
fn unsigned_pow(x: f32, y: f32) -> f32 {
    let (high, low) = if is_wide() {
        extended_log2(x)
    } else {
        let (e, f) = log_parts(x.abs());
        let z = f * precise_inverse(f + 2.0);
        (polynomial(z * z, &[2.88539, 0.9615, 0.5957]) * z + e, 0.0)
    };
    let high = within_domain(x.abs(), high);
    let y_high = high_part(y);
    let main = if is_wide() { y_high * high } else { y * high };
    let rest = (y - y_high) * high + y * low;
    let rounded = if is_wide() { main + rest } else { main } + ROUNDER;
    let remaining = main - (rounded - ROUNDER);
    let power = scaled(small_expm1(if is_wide() { remaining + rest } else { remaining } * LN_2), rounded);
    let extreme = if main.is_sign_negative() { 0.0 } else { f32::INFINITY };
    let power = if main.abs() < 160.0 { power } else { extreme };
    let power = if x.abs() == 1.0 { 1.0 } else { power };
    let power = if x.is_nan() || y.is_nan() { f32::NAN } else { power };
    if x == 1.0 || y == 0.0 { 1.0 } else { power }
}

/// `x` to the power `y`, with the special cases of C's `pow`.
#[vector]
pub fn pow(x: f32, y: f32) -> f32 {
    let power = unsigned_pow(x, y);
    let undefined = if bits(y.trunc()) != bits(y) && y != 0.0 { f32::NAN } else { power };
    let power = if x.is_sign_negative() && x.is_finite() && x != 0.0 { undefined } else { power };
    // The bit of `y` that is worth 1 goes to the place of the sign, and its fraction below that.
    let last_bits = shift(fraction(y) | 0x80_0000, exponent(y) + 8);
    let is_odd = last_bits == SIGN && exponent(y) >= 0 && exponent(y) - 24 < 0;
    signed_keeping_nan(power, if is_odd { x } else { 1.0 })
}
