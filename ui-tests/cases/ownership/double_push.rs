//! TT0104: a window is pushed twice.

use tt_kernel::prelude::*;

#[reader]
fn read(mut a: Producer<Bf16>) {
    let w = a.reserve(2);
    w.push();
    w.push();
}

fn main() {}
