//! TT0101: a loop whose bound is a parameter.

use tt_kernel::prelude::*;

#[vector]
fn squared(mut x: f32, times: u32) -> f32 {
    for _ in 0..times {
        x *= x;
    }
    x
}

fn main() {}
