//! The activations of neural networks, as PyTorch defines them.

use super::*;
use crate::vector;

/// `2^32 * e / (1 + e)`, where `lifted` is `2^32 * e`.
#[vector]
pub(crate) fn lifted_share(lifted: f32) -> f32 {
    lifted * inverse(lifted * LOWERING + 1.0)
}

/// `1 / (1 + e^-x)`.
#[vector]
pub fn sigmoid(x: f32) -> f32 {
    let lifted = lifted_decay(x.abs().min(DECAY_LIMIT));
    let negative = lifted_share(lifted) * LOWERING;
    let positive = 1.0 - negative;
    unless_nan(x, if x.is_sign_negative() { negative } else { positive })
}

/// `x * sigmoid(x)`, which is also called swish.
#[vector]
pub fn silu(x: f32) -> f32 {
    let a = x.abs().min(DECAY_LIMIT);
    gated(x, a, lifted_share(lifted_decay(a)))
}

/// `ln(1 + e^x)`.
#[vector]
pub fn softplus(x: f32) -> f32 {
    let bend = ordinary_log1p(lifted_decay(x.abs().min(DECAY_LIMIT)) * LOWERING);
    unless_nan(x, x.max(0.0) + bend)
}

/// `ln(sigmoid(x))`.
#[vector]
pub fn log_sigmoid(x: f32) -> f32 {
    -softplus(-x)
}

/// `x * tanh(softplus(x))`.
#[vector]
pub fn mish(x: f32) -> f32 {
    let a = x.abs().min(DECAY_LIMIT);
    let lifted = lifted_decay(a);
    let e = lifted * LOWERING;
    // The factor is `e - e² * (e + 1) / (e² + 2e + 2)` on the left, and `1 - e² / (e² + e + 1/2)` on the right.
    let left = e * (e + 2.0) + 2.0;
    let right = e * (e + 1.0) + 0.5;
    let ratio = e * inverse(if x.is_sign_negative() { left } else { right });
    let negative = lifted - lifted * (ratio * e + ratio);
    let positive = lifted * ratio;
    gated(x, a, if x.is_sign_negative() { negative } else { positive })
}

/// `x`, or for a negative `x` the product of `factor` and `curve`.
#[vector]
fn bent(x: f32, factor: f32, curve: f32) -> f32 {
    let negative = (factor * curve).copysign(float(bits(factor) ^ bits(curve)));
    if x < 0.0 { negative } else { x }
}

/// `x`, or for a negative `x`, `slope * x`.
#[vector]
pub fn leaky_relu(x: f32, slope: f32) -> f32 {
    bent(x, slope, x)
}

/// `x`, or for a negative `x`, `alpha * (e^x - 1)`.
#[vector]
pub fn elu(x: f32, alpha: f32) -> f32 {
    bent(x, alpha, expm1(x))
}

/// `x`, or for a negative `x`, `alpha * (e^(x / alpha) - 1)`. `alpha` is positive.
#[vector]
pub fn celu(x: f32, alpha: f32) -> f32 {
    let ratio = x * recip(alpha);
    let y = elu(ratio, alpha);
    if x < 0.0 && !is_below(ratio.abs(), TINY * TINY) { y } else { x }
}

/// The scaled exponential linear unit.
#[vector]
pub fn selu(x: f32) -> f32 {
    let negative = expm1(x) * 1.7580993;
    let positive = x * 1.050701;
    unless_nan(x, if x.is_sign_negative() { negative } else { positive }.copysign(x))
}

/// `x`, but at least `least` and at most `greatest`. Unlike the method of that name, it keeps a NaN.
#[vector]
pub fn clamp(x: f32, least: f32, greatest: f32) -> f32 {
    unless_nan(x, x.clamp(least, greatest))
}

/// `x`, clamped to lie between 0 and 6.
#[vector]
pub fn relu6(x: f32) -> f32 {
    clamp(x, 0.0, 6.0)
}

/// `x / 6 + 1 / 2`, clamped to lie between 0 and 1.
#[vector]
pub fn hardsigmoid(x: f32) -> f32 {
    unless_nan(x, (x + 3.0).clamp(0.0, 6.0) * (1.0 / 6.0))
}

/// `x * hardsigmoid(x)`.
#[vector]
pub fn hardswish(x: f32) -> f32 {
    let bounded = x.max(-3.0);
    unless_nan(x, (bounded * ((bounded + 3.0).min(6.0) * (1.0 / 6.0))).copysign(x))
}

/// `x / (1 + |x|)`.
#[vector]
pub fn softsign(x: f32) -> f32 {
    let a = x.abs().min(1e12);
    let y = (a * inverse(a + 1.0)).copysign(x);
    if !is_below(a, TINY * TINY) && !x.is_nan() { y } else { x }
}

/// `x`, or 0 where `|x|` is at most `limit`.
#[vector]
pub fn hardshrink(x: f32, limit: f32) -> f32 {
    if x.abs() <= limit { 0.0 } else { x }
}

/// `x` moved towards 0 by `limit`, and no further.
#[vector]
pub fn softshrink(x: f32, limit: f32) -> f32 {
    unless_nan(x, (x.abs() - limit).max(0.0).copysign(x))
}

/// `x`, or `value` where `x` is at most `limit`.
#[vector]
pub fn threshold(x: f32, limit: f32, value: f32) -> f32 {
    if x <= limit { value } else { x }
}
