//! TT0201: one arm of a `match` does not pop.

use tt_kernel::prelude::*;

#[writer]
fn write(mut a: Consumer<Bf16>, mode: u32) {
    let w = a.wait(1);
    match mode {
        0 => w.pop(),
        _ => {}
    }
}

fn main() {}
