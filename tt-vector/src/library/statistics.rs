//! Means and variances.

use crate::vector;

/// A step of Welford's algorithm, which takes in `x` and returns the new `mean` and `squares`.
///
/// `squares` is the sum of the squared distances from the mean, so the variance is `squares / n`. Start both at zero,
/// and give the `n`th sample the `weight` `1 / n`. Both are rounded to DST after each step, so use a 32-bit one.
#[vector]
pub fn welford(x: f32, mean: f32, squares: f32, weight: f32) -> (f32, f32) {
    let distance = x - mean;
    let mean = distance * weight + mean;
    (mean, distance * (x - mean) + squares)
}
