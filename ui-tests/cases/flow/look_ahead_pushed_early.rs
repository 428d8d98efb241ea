//! TT0202: the block that was read ahead is pushed with no barrier of its own.

use tt_kernel::prelude::*;

#[reader]
fn read(noc: Noc0, x: Input<Bf16>, mut a: Producer<Bf16>) {
    let mut w = a.reserve(2);
    noc.read(x.page(0), &mut w[0]);
    noc.read_barrier();
    noc.read(x.page(1), &mut w[1]);
    w.push_first(1);
    w.push();
}

fn main() {}
