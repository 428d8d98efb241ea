//! The error function, and the activations that come from it.

use std::f32::consts::SQRT_2;

use super::*;
use crate::vector;

/// `e^(a²/2)` times the chance that a standard normal number exceeds `a`, for `a` from 0 to 14.5.
#[vector]
fn scaled_tail(a: f32) -> f32 {
    if !is_wide() {
        let t = inverse(a + 2.5);
        // The first coefficient keeps the chance at zero below a half, which `gated` relies on.
        return polynomial(a * t, &[1.2497, -1.2386, 0.119820334, 0.4715287, -0.20291899]) * t;
    }
    // Times `a + 0.75` it is nearly constant, so the error of the polynomial's argument hardly shows.
    let v = inverse(a * 0.5 + 1.5) * a - 1.0;
    let nearly_constant = polynomial(
        v,
        &[
            0.4556773,
            -0.044926103,
            -0.04723832,
            0.056717634,
            -0.024262166,
            0.00042951398,
            0.0032446368,
            -0.00025300155,
            -0.0005061059,
            -6.630024e-6,
            4.6072175e-5,
        ],
    );
    // The quotient is corrected by its residue, which also makes up for the rounding of the divisor.
    let y = inverse(a + 0.75);
    let rough = high_part(nearly_constant * y);
    let residue = nearly_constant - rough * 0.75 - rough * a;
    residue * y + rough
}

/// `2^32 * factor * e^(-rate * a²)`, where `rate` is a power of two.
#[vector]
fn lifted_gaussian(a: f32, rate: f32, factor: f32) -> f32 {
    if !is_wide() {
        return lifted_decay(a * a * rate) * factor;
    }
    let high = high_part(a);
    let low = (a - high) * (a + high) * rate;
    let (scale, q) = lifted_decay_parts(high * high * rate, low);
    (factor * q + factor) * scale
}

/// The error function.
#[vector]
pub fn erf(x: f32) -> f32 {
    if !is_wide() {
        // It rounds to 1 from here on.
        let a = x.abs().min(2.3125);
        let ratio =
            polynomial(a * a, &[1.128108, -0.37270984, 0.105247326, -0.020213215, 0.0022827617, -0.00011174377]);
        return unless_nan(x, (a * ratio).copysign(x));
    }
    let a = x.abs().min(4.0);
    let minus_log_tail =
        polynomial(a - 1.0, &[1.8496056, 2.638963, 0.8431683, 0.04128295, -0.009495914, 0.0015195127, -0.000102143335]);
    let large = 1.0 - lifted_decay(minus_log_tail) * LOWERING;
    let ratio = polynomial(
        a * a,
        &[0.12837917, -0.37612626, 0.11283579, -0.026853347, 0.005187162, -0.0007997853, 7.806903e-5],
    );
    // The product alone would underflow for the smallest numbers.
    let small = if is_below(a, TINY) { a * 1.1283792 } else { a * ratio + a };
    unless_nan(x, if is_below(a, 1.0) { small } else { large }.copysign(x))
}

/// `1 - erf(x)`, without the loss of digits for a large `x`.
#[vector]
pub fn erfc(x: f32) -> f32 {
    let a = x.abs().min(10.0);
    let tail = lifted_gaussian(a, 1.0, scaled_tail(a * SQRT_2)) * (2.0 * LOWERING);
    let mirrored = 2.0 - tail;
    unless_nan(x, if x.is_sign_negative() { mirrored } else { tail })
}

/// `x * (1 - share)`, or for a negative `x` just `x * share`. `lifted` is `2^32 * share`, and `a` is `|x|` or a bound
/// beyond which the second product underflows.
#[vector]
pub(crate) fn gated(x: f32, a: f32, lifted: f32) -> f32 {
    // In a 16-bit DST the share at zero is just below a half, and half of 2^-125 must not underflow.
    let margin = f32::MIN_POSITIVE / LOWERING / 1024.0;
    let negative = if is_wide() { a * lifted } else { a * lifted + margin } * LOWERING;
    let positive = x * (1.0 - lifted * LOWERING);
    unless_nan(x, if x.is_sign_negative() { negative } else { positive }.copysign(x))
}

/// The Gaussian error linear unit, in its `erf` form.
#[vector]
pub fn gelu(x: f32) -> f32 {
    let a = x.abs().min(14.25);
    gated(x, a, lifted_gaussian(a, 0.5, scaled_tail(a)))
}

/// `2 * sqrt(2 / π)`, and that times 0.044715, each in two parts.
const LINEAR: (f32, f32) = (1.595703125, 6.5996606e-5);
const CUBIC: (f32, f32) = (0.07135009765625, 4.7186164e-6);

/// The Gaussian error linear unit, in its `tanh` form.
#[vector]
pub fn gelu_tanh(x: f32) -> f32 {
    let a = x.abs().min(10.5);
    let lifted = if is_wide() {
        // The exponential magnifies the error of its argument up to 90 times, so that is computed in two parts.
        let a_high = high_part(a);
        let square_high = high_part(a * a);
        let square_low = (a - a_high) * (a + a_high) + (a_high * a_high - square_high);
        let slope_low = (square_high + square_low) * CUBIC.1 + LINEAR.1;
        let slope_low = square_low * CUBIC.0 + slope_low;
        let slope_high = high_part(square_high * CUBIC.0 + LINEAR.0);
        let slope_low = slope_low + (square_high * CUBIC.0 + (LINEAR.0 - slope_high));
        let low = (a - a_high) * slope_high + a * slope_low;
        let (scale, q) = lifted_decay_parts(a_high * slope_high, low);
        scale * q + scale
    } else {
        lifted_decay(a * (a * a * (CUBIC.0 + CUBIC.1) + (LINEAR.0 + LINEAR.1)))
    };
    gated(x, a, lifted_share(lifted))
}
