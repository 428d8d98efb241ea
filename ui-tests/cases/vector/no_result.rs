//! TT0102: a vector function without a result.

use tt_kernel::prelude::*;

#[vector]
fn negate(x: f32) {
    let _ = -x;
}

fn main() {}
