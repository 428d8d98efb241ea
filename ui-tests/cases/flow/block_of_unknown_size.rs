//! TT0202: the same, for a size that the macro cannot see.

use tt_kernel::prelude::*;

const BLOCK: u32 = 4;

#[reader]
fn read(noc: Noc0, x: Input<Bf16>, mut a: Producer<Bf16>) {
    let mut w = a.reserve(BLOCK);
    for i in 0..BLOCK {
        noc.read(x.page(i), &mut w[i]);
    }
    w.push();
}

fn main() {}
