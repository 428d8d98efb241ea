//! The vector functions that merge two tiles of a reduction, or four.
//!
//! `min` and `max` order by sign and magnitude, so each misses the NaN of one sign, which the other finds. A maximum
//! then gives the NaN that is above all numbers, and a minimum the one below them. A narrow format holds that as the
//! infinity at the same end.

use tt_kernel::prelude::*;

use super::Reduction;
use crate::elementwise::{Function, function, integers};

const NEGATIVE_NAN: f32 = f32::from_bits(0xFFC0_0000);

#[vector]
fn sum_of_two(a: f32, b: f32) -> f32 {
    a + b
}

#[vector]
fn sum_of_four(a: f32, b: f32, c: f32, d: f32) -> f32 {
    a + (b + c + d)
}

#[vector]
fn greatest_of_two(a: f32, b: f32) -> f32 {
    if a.min(b).is_nan() { f32::NAN } else { a.max(b) }
}

#[vector]
fn greatest_of_four(a: f32, b: f32, c: f32, d: f32) -> f32 {
    if a.min(b).min(c).min(d).is_nan() { f32::NAN } else { a.max(b).max(c).max(d) }
}

#[vector]
fn least_of_two(a: f32, b: f32) -> f32 {
    if a.max(b).is_nan() { NEGATIVE_NAN } else { a.min(b) }
}

#[vector]
fn least_of_four(a: f32, b: f32, c: f32, d: f32) -> f32 {
    if a.max(b).max(c).max(d).is_nan() { NEGATIVE_NAN } else { a.min(b).min(c).min(d) }
}

/// What is left of `x` beside the 10 fraction bits that a `copy` keeps.
#[vector]
pub fn low_bits(x: f32) -> f32 {
    let rest = x - f32::from_bits(x.to_bits() & 0xFFFF_E000);
    if x.is_finite() { rest } else { 0.0 }
}

impl Reduction {
    /// What merges two slots. An extreme of integers also takes their `flip`.
    pub(super) fn of_two(self, of_integers: bool) -> Function {
        match (self, of_integers) {
            (Self::Sum | Self::Mean, false) => function!(sum_of_two),
            (Self::Max, false) => function!(greatest_of_two),
            (Self::Min, false) => function!(least_of_two),
            (Self::Sum | Self::Mean, true) => function!(integers::add),
            (Self::Max, true) => function!(integers::maximum),
            (Self::Min, true) => function!(integers::minimum),
        }
    }

    /// What merges four slots of floats.
    pub(super) fn of_four(self) -> Function {
        match self {
            Self::Sum | Self::Mean => function!(sum_of_four),
            Self::Max => function!(greatest_of_four),
            Self::Min => function!(least_of_four),
        }
    }
}
