//! TT0109: a read names a logical core.

use tt_kernel::prelude::*;

#[reader]
fn read(noc: Noc0, peer: Core, table: Scratch<Bf16>, mut a: Producer<Bf16>) {
    let mut w = a.reserve(1);
    noc.read(table[0].on(peer), &mut w[0]);
    noc.read_barrier();
    w.push();
}

fn main() {}
