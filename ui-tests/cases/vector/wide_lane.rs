//! TT0101: a type that no lane holds.

use tt_kernel::prelude::*;

#[vector]
fn twice(x: f64) -> f32 {
    (x + x) as f32
}

fn main() {}
