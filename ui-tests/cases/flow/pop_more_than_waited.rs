//! TT0205: more pages are popped than the window has.

use tt_kernel::prelude::*;

#[writer]
fn write(mut a: Consumer<Bf16>) {
    let mut w = a.wait(2);
    w.pop_first(4);
    w.pop();
}

fn main() {}
