//! Angles from their sine, cosine or tangent.

use std::f32::consts::{FRAC_PI_2, PI};

use super::*;
use crate::vector;

/// The angle of a tangent from 0 to 1.
#[vector]
fn small_atan(t: f32) -> f32 {
    let square = t * t;
    let tail = if is_wide() {
        polynomial(
            square,
            &[
                -0.333333,
                0.19998531,
                -0.14264043,
                0.10951064,
                -0.083999395,
                0.05789356,
                -0.031110168,
                0.010876211,
                -0.0017845817,
            ],
        )
    } else {
        polynomial(square, &[-0.3321307, 0.18681407, -0.09409777, 0.024840198])
    };
    t * (square * tail) + t
}

/// The inverse tangent.
#[vector]
pub fn atan(x: f32) -> f32 {
    let a = x.abs().min(1e12);
    let flipped = inverse(a);
    let angle = small_atan(if is_below(a, 1.0) { a } else { flipped });
    let complement = FRAC_PI_2 - angle;
    odd(x, if is_below(a, 1.0) { angle } else { complement })
}

/// The angle of the point `(x, y)`, from -π to π.
#[vector]
pub fn atan2(y: f32, x: f32) -> f32 {
    let lesser = x.abs().min(y.abs());
    let greater = x.abs().max(y.abs());
    let ratio = unsigned_quotient(lesser, greater, false);
    // Two infinities have the angle of two ones.
    let ratio = if x.is_finite() || y.is_finite() { ratio } else { 1.0 };
    let ratio = if is_zero(x) || is_zero(y) { 0.0 } else { ratio };
    let angle = small_atan(ratio);
    let complement = FRAC_PI_2 - angle;
    let angle = if bits(x.abs()) - bits(y.abs()) < 0 && !is_zero(y) { complement } else { angle };
    let supplement = PI - angle;
    let angle = if x.is_sign_negative() { supplement } else { angle }.copysign(y);
    if x.is_nan() || y.is_nan() { f32::NAN } else { angle }
}

/// `asin(|x|)` for an `|x|` below 1/2, and else `acos(|x|) / 2`.
#[vector]
fn folded_asin(x: f32) -> f32 {
    let root = ordinary_sqrt(x.abs() * -0.5 + 0.5);
    let a = x.abs();
    let root = if a == 1.0 { 0.0 } else { root };
    let sine = if a < 0.5 { a } else { root };
    let square = sine * sine;
    let tail = if is_wide() {
        polynomial(square, &[0.16666752, 0.074953094, 0.04546915, 0.024184778, 0.042158306])
    } else {
        polynomial(square, &[0.16505776, 0.09429866])
    };
    sine * (square * tail) + sine
}

/// The inverse sine.
#[vector]
pub fn asin(x: f32) -> f32 {
    let folded = folded_asin(x);
    let a = x.abs();
    let large = folded * -2.0 + FRAC_PI_2;
    let angle = if a < 0.5 { folded } else { large }.copysign(x);
    if a <= 1.0 { angle } else { f32::NAN }
}

/// The inverse cosine.
#[vector]
pub fn acos(x: f32) -> f32 {
    let signed = folded_asin(x).copysign(x);
    let a = x.abs();
    let small = FRAC_PI_2 - signed;
    let large = signed * 2.0 + if x.is_sign_negative() { PI } else { 0.0 };
    let angle = if a < 0.5 { small } else { large };
    if a <= 1.0 { angle } else { f32::NAN }
}
