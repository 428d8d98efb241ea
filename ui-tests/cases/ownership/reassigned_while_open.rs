//! TT0201: an open window is overwritten.

use tt_kernel::prelude::*;

#[writer]
fn write(mut a: Consumer<Bf16>, mut b: Consumer<Bf16>) {
    let mut w = a.wait(1);
    dprint!("{}", &w[0]);
    w = b.wait(1);
    w.pop();
}

fn main() {}
