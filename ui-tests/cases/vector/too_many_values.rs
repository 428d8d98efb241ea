//! TT0210: more values at once than the vector unit has registers.

use tt_kernel::prelude::*;

#[vector]
fn moments(x: f32) -> f32 {
    let (a, b, c) = (x + 1.0, x + 2.0, x + 3.0);
    let (d, e, f) = (x + 4.0, x + 5.0, x + 6.0);
    let weight = x.tanh();
    a * b * c * d * e * f * weight
}

fn main() {}
