//! TT0103: a waited window is pushed.

use tt_kernel::prelude::*;

#[writer]
fn write(mut a: Consumer<Bf16>) {
    let w = a.wait(1);
    w.push();
}

fn main() {}
