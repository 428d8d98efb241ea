//! TT0106: a buffer holds a Rust type.

use tt_kernel::prelude::*;

#[reader]
fn read(mut a: Producer<f32>) {
    a.reserve(1).push();
}

fn main() {}
