//! TT0105: a second `wait` is expected to add to the first.

use tt_kernel::prelude::*;

#[writer]
fn write(mut a: Consumer<Bf16>) {
    let w = a.wait(2);
    let w = a.wait(2);
    w.pop();
}

fn main() {}
