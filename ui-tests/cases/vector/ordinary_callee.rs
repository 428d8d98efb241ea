//! TT0101: a vector function that calls an ordinary one.

use tt_kernel::prelude::*;

fn half(x: f32) -> f32 {
    x * 0.5
}

#[vector]
fn quarter(x: f32) -> f32 {
    half(x) * 0.5
}

fn main() {}
