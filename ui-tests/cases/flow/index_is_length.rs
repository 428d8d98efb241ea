//! TT0205: a window is indexed by its length.

use tt_kernel::prelude::*;

#[reader]
fn read(noc: Noc0, x: Input<Bf16>, mut a: Producer<Bf16>, block: u32) {
    let mut w = a.reserve(block);
    noc.read(x.page(0), &mut w[block]);
    noc.read_barrier();
    w.push();
}

fn main() {}
