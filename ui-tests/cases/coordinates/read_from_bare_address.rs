//! TT0109: a read names a core and no pages on it.

use tt_kernel::prelude::*;

#[reader]
fn read(noc: Noc0, peer: Core, _table: Scratch<Bf16>, mut a: Producer<Bf16>) {
    let mut w = a.reserve(1);
    noc.read(noc.locate(peer), &mut w[0]);
    noc.read_barrier();
    w.push();
}

fn main() {}
