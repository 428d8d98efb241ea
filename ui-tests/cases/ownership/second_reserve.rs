//! TT0105: a second `reserve` is expected to look ahead.

use tt_kernel::prelude::*;

#[reader]
fn read(mut a: Producer<Bf16>) {
    let w = a.reserve(2);
    let next = a.reserve(2);
    w.push();
    next.push();
}

fn main() {}
