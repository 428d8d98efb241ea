//! TT0103: a reserved window is popped.

use tt_kernel::prelude::*;

#[reader]
fn read(mut a: Producer<Bf16>) {
    let w = a.reserve(1);
    w.pop();
}

fn main() {}
