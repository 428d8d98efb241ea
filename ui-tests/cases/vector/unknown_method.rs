//! TT0101: a method that the vector unit lacks.

use tt_kernel::prelude::*;

#[vector]
fn length(x: f32, y: f32) -> f32 {
    x.hypot(y)
}

fn main() {}
