//! TT0109: pages addressed for NoC 1 are read on NoC 0.

use tt_kernel::prelude::*;

#[reader]
fn read(noc0: Noc0, noc1: Noc1, table: Scratch<Bf16>, mut a: Producer<Bf16>) {
    let peer = noc1.locate(noc1.here());
    let mut w = a.reserve(1);
    noc0.read(table[0].on(peer), &mut w[0]);
    noc0.read_barrier();
    w.push();
}

fn main() {}
