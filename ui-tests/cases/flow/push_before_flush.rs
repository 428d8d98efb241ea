//! TT0203: a page is pushed while it is being multicast.

use tt_kernel::prelude::*;

#[reader]
fn read(noc: Noc0, row: Cores, mut a: Producer<Bf16>) {
    let mut w = a.reserve(1);
    noc.fill(&mut w, 1.0);
    noc.multicast(&w, noc.cover(row));
    w.push();
    noc.write_barrier();
}

fn main() {}
