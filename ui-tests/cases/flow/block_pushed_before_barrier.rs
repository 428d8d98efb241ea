//! TT0202: a loop starts reads, and the push does not wait for them.

use tt_kernel::prelude::*;

#[reader]
fn read(noc: Noc0, x: Input<Bf16>, mut a: Producer<Bf16>, block: u32) {
    let mut w = a.reserve(block);
    for i in 0..block {
        noc.read(x.page(i), &mut w[i]);
    }
    w.push();
}

fn main() {}
