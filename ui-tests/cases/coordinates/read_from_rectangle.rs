//! TT0109: a read comes from a multicast address.

use tt_kernel::prelude::*;

#[reader]
fn read(noc: Noc0, table: Scratch<Bf16>, mut a: Producer<Bf16>) {
    let mut w = a.reserve(1);
    let from = noc.cover(Cores::row(0, 0..4));
    noc.read(table[0].on(from), &mut w[0]);
    noc.read_barrier();
    w.push();
}

fn main() {}
