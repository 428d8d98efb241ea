//! TT0104: one window is popped in every round.

use tt_kernel::prelude::*;

#[writer]
fn write(mut a: Consumer<Bf16>, tiles: u32) {
    let w = a.wait(tiles);
    for _ in 0..tiles {
        w.pop();
    }
}

fn main() {}
