//! TT0201: one window of a tuple is left.

use tt_kernel::prelude::*;

#[writer]
fn write(mut a: Consumer<Bf16>, mut b: Consumer<Bf16>) {
    let pair = (a.wait(1), b.wait(1));
    pair.0.pop();
}

fn main() {}
