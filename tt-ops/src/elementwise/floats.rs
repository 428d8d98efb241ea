//! Vector functions of floats that the library lacks, or that must treat NaN otherwise.
//!
//! A 16-bit DST is only used for a result that cannot hold NaN. Its rounding would make a NaN the infinity of its sign,
//! so there these functions give plus infinity, which a later maximum cannot miss.

use tt_kernel::prelude::*;
use tt_kernel::vector::library::{self, is_wide};

/// `value`, unless `witness` is NaN.
#[vector]
pub(super) fn unless_nan(witness: f32, value: f32) -> f32 {
    let nan = if is_wide() { f32::NAN } else { f32::INFINITY };
    if witness.is_nan() { nan } else { value }
}

/// `x` as a result.
#[vector]
pub(super) fn result(x: f32) -> f32 {
    if is_wide() { x } else { unless_nan(x, x) }
}

/// Plus infinity for NaN, in either width of DST.
#[vector]
pub fn raise_nan(x: f32) -> f32 {
    if x.is_nan() { f32::INFINITY } else { x }
}

/// Gives back the NaN that a copy has turned into infinity. `probed` is the tile times a [probe](crate::nan).
#[vector]
pub fn restore_nan(x: f32, probed: f32) -> f32 {
    if probed.is_finite() { x } else { f32::NAN }
}

#[vector]
pub fn add(a: f32, b: f32) -> f32 {
    result(a + b)
}

#[vector]
pub fn subtract(a: f32, b: f32) -> f32 {
    result(a - b)
}

#[vector]
pub fn multiply(a: f32, b: f32) -> f32 {
    result(a * b)
}

/// The library's `div` is the better one in a 32-bit DST, and the operator in a 16-bit one.
#[vector]
pub fn divide(a: f32, b: f32) -> f32 {
    result(if is_wide() { library::div(a, b) } else { a / b })
}

#[vector]
pub fn divide_into(a: f32, b: f32) -> f32 {
    divide(b, a)
}

#[vector]
pub fn squared_difference(a: f32, b: f32) -> f32 {
    square(a - b)
}

#[vector]
pub fn maximum(a: f32, b: f32) -> f32 {
    unless_nan(a.abs().max(b.abs()), a.max(b))
}

#[vector]
pub fn minimum(a: f32, b: f32) -> f32 {
    unless_nan(a.abs().max(b.abs()), a.min(b))
}

#[vector]
pub fn equal(a: f32, b: f32) -> bool {
    a == b
}

#[vector]
pub fn not_equal(a: f32, b: f32) -> bool {
    a != b
}

#[vector]
pub fn less(a: f32, b: f32) -> bool {
    a < b
}

#[vector]
pub fn at_most(a: f32, b: f32) -> bool {
    a <= b
}

#[vector]
pub fn greater(a: f32, b: f32) -> bool {
    a > b
}

#[vector]
pub fn at_least(a: f32, b: f32) -> bool {
    a >= b
}

#[vector]
pub fn select(condition: f32, then: f32, otherwise: f32) -> f32 {
    result(if condition == 0.0 { otherwise } else { then })
}

#[vector]
pub fn abs(x: f32) -> f32 {
    result(x.abs())
}

#[vector]
pub fn negative(x: f32) -> f32 {
    result(-x)
}

#[vector]
pub fn relu(x: f32) -> f32 {
    unless_nan(x, x.max(0.0))
}

#[vector]
pub fn square(x: f32) -> f32 {
    result(x * x)
}

#[vector]
pub fn sign(x: f32) -> f32 {
    unless_nan(x, if x == 0.0 { 0.0 } else { library::copysign(1.0, x) })
}

/// If the bounds cross, the upper one wins, as in NumPy and PyTorch.
#[vector]
pub fn clamp(x: f32, least: f32, greatest: f32) -> f32 {
    unless_nan(x, x.max(least).min(greatest))
}

#[vector]
pub fn is_zero(x: f32) -> bool {
    x == 0.0
}
