//! TT0106: one slot for two results.

use tt_kernel::prelude::*;

#[vector]
fn ordered(a: f32, b: f32) -> (f32, f32) {
    (a.min(b), a.max(b))
}

#[device]
fn sort(dst: &Dst) {
    dst.call_vector(ordered, (&dst[0], &dst[1]), &dst[0]);
}

fn main() {}
