//! TT0105: a buffer is asked for its depth while its window is open.

use tt_kernel::prelude::*;

#[writer]
fn write(mut a: Consumer<Bf16>) {
    let w = a.wait(1);
    let depth = a.depth();
    dprint!("1 of {depth}");
    w.pop();
}

fn main() {}
