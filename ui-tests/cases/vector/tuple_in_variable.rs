//! TT0101: a tuple that stays in one variable.

use tt_kernel::prelude::*;

#[vector]
fn both(x: f32) -> (f32, f32) {
    let pair = (x, -x);
    pair
}

fn main() {}
