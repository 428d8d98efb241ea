//! Exponentials, and the hyperbolic functions. Each splits `e^x` into `2^k * (1 + q)`, with a small `q`.

use std::f32::consts::{LN_2, LOG2_E};

use super::*;
use crate::vector;

/// ln 2 in two parts. The product of the first with an exponent is exact.
const LN_2_HIGH: f32 = 0.693145751953125;
const LN_2_LOW: f32 = 1.4286068e-6;
/// 2^-32, which undoes the factor of [`lifted_decay`].
pub(crate) const LOWERING: f32 = 1.0 / 4_294_967_296.0;
/// The most that [`lifted_decay`] takes. Even this number times its exponential underflows.
pub(crate) const DECAY_LIMIT: f32 = 104.0;

/// `e^r - 1` for `|r|` up to ln 2 / 2.
#[vector]
pub(crate) fn small_expm1(r: f32) -> f32 {
    let tail = if is_wide() {
        polynomial(r, &[0.49999997, 0.16666546, 0.041667435, 0.008366277, 0.0013870725])
    } else {
        polynomial(r, &[0.5000166, 0.16749832, 0.041609664])
    };
    r * r * tail + r
}

/// `x - k * ln 2`.
#[vector]
fn reduced(x: f32, k: f32) -> f32 {
    if is_wide() { x - k * LN_2_HIGH - k * LN_2_LOW } else { x - k * LN_2 }
}

/// `2^(k + offset)`, where `rounded` is `k + ROUNDER`.
#[vector]
fn power_of_two(rounded: f32, offset: i32) -> f32 {
    float((bits(rounded) + (127 + offset)) << 23)
}

/// `2^k * (1 + q)`, where `rounded` is `k + ROUNDER`. It takes two factors, so `|k|` may be up to 250.
#[vector]
pub(crate) fn scaled(q: f32, rounded: f32) -> f32 {
    // The two exponent fields add up to `k + 254`.
    let fields = rounded.to_bits() + 254;
    let first = fields >> 1;
    let second = fields - first;
    let scale = f32::from_bits(first << 23);
    (scale * q + scale) * f32::from_bits(second << 23)
}

/// `2^(t - 126.5)` to 12 bits, for any `t` that is not negative.
#[vector]
fn biased_exp2(t: f32) -> f32 {
    // It saturates at 255, which is the exponent of infinity.
    let field = round_to_u8(t);
    let rest = t - sign_magnitude_to_f32(field);
    polynomial(rest, &[1.41419, 0.98040867, 0.34313682, 0.078125]) * f32::from_bits(field << 23)
}

/// The same for any `t`, which is NaN if `x` is.
#[vector]
fn narrow_exp2(x: f32, t: f32) -> f32 {
    let power = biased_exp2(t.max(0.0));
    // Blackhole's NaN is positive, and so comes through.
    if is_blackhole() { power } else { unless_nan(x, power) }
}

/// `e^x`.
#[vector]
pub fn exp(x: f32) -> f32 {
    if !is_wide() {
        return narrow_exp2(x, x * LOG2_E + 126.5);
    }
    let clamped = x.abs().min(DECAY_LIMIT).copysign(x);
    let rounded = clamped * LOG2_E + ROUNDER;
    let q = small_expm1(reduced(clamped, rounded - ROUNDER));
    unless_nan(x, scaled(q, rounded))
}

/// `2^x`.
#[vector]
pub fn exp2(x: f32) -> f32 {
    if !is_wide() {
        return narrow_exp2(x, x + 126.5);
    }
    let clamped = x.abs().min(160.0).copysign(x);
    let rounded = clamped + ROUNDER;
    let q = small_expm1((clamped - (rounded - ROUNDER)) * LN_2);
    unless_nan(x, scaled(q, rounded))
}

/// `2^32 * e^-a` for `a` from 0 to [`DECAY_LIMIT`]. The factor keeps it from underflowing before its product does.
#[vector]
pub(crate) fn lifted_decay(a: f32) -> f32 {
    if !is_wide() {
        return biased_exp2(a * -LOG2_E + 158.5);
    }
    let rounded = a * -LOG2_E + ROUNDER;
    let k = rounded - ROUNDER;
    let q = small_expm1(k * -LN_2_HIGH - a - k * LN_2_LOW);
    let scale = power_of_two(rounded, 32);
    scale * q + scale
}

/// The same for `a = high + low`, which has more digits than a float. It gives `2^k` and `q`.
#[vector]
pub(crate) fn lifted_decay_parts(high: f32, low: f32) -> (f32, f32) {
    let rounded = (high + low) * -LOG2_E + ROUNDER;
    let k = rounded - ROUNDER;
    let q = small_expm1((k * -LN_2_HIGH - high) - (k * LN_2_LOW + low));
    (power_of_two(rounded, 32), q)
}

/// `(e^x - 1) / 2` for `x` from -32 to 89.5, but not the tiniest. Half of it overflows no sooner than `sinh` does.
#[vector]
fn half_expm1(x: f32) -> f32 {
    let rounded = x * LOG2_E + ROUNDER;
    let q = small_expm1(reduced(x, rounded - ROUNDER));
    let quarter = power_of_two(rounded, -2);
    (quarter * q + (quarter - 0.25)) * 2.0
}

/// `e^x - 1`, without the loss of digits near zero.
#[vector]
pub fn expm1(x: f32) -> f32 {
    let y = half_expm1(x.clamp(-32.0, 89.5)) * 2.0;
    let a = x.abs();
    if !is_below(a, TINY * TINY / 2.0) && INFINITY_BITS - bits(a) >= 0 { y } else { x }
}

/// The hyperbolic sine.
#[vector]
pub fn sinh(x: f32) -> f32 {
    let half = half_expm1(x.abs().min(89.5));
    let bounded = half.min(1e12);
    odd(x, bounded * inverse(bounded * 2.0 + 1.0) + half)
}

/// The hyperbolic cosine.
#[vector]
pub fn cosh(x: f32) -> f32 {
    let half = half_expm1(x.abs().min(89.5)) + 0.5;
    unless_nan(x, inverse(half.min(1e12)) * 0.25 + half)
}

/// The hyperbolic tangent.
#[vector]
pub fn tanh(x: f32) -> f32 {
    if !is_wide() {
        // The fit ends just where it rounds to 1.
        let a = x.abs().min(3.5);
        let tail = polynomial(a, &[0.025147803, -0.48171708, 0.28064087, -0.06895254, 0.0070901127, -0.00016880035]);
        if is_blackhole() {
            return (a * (tail * a + (finite_unless_nan(x) * 0.0 + 1.0))).copysign(x);
        }
        return unless_nan(x, (a * (tail * a + 1.0)).copysign(x));
    }
    let twice = x.abs().min(10.0) * 2.0;
    let rounded = twice * LOG2_E + ROUNDER;
    let q = small_expm1(twice - (rounded - ROUNDER) * LN_2);
    let scale = power_of_two(rounded, 0);
    let excess = scale * q + (scale - 1.0);
    let y = inverse(excess + 2.0);
    let small = excess * y;
    let large = y * -2.0 + 1.0;
    unless_nan(x, if is_below(excess, 2.0) { small } else { large }.copysign(x))
}
