//! TT0109: a multicast names the address of one core.

use tt_kernel::prelude::*;

#[reader]
fn read(noc: Noc0, mut a: Consumer<Bf16>, peer: Core) {
    let w = a.wait(1);
    noc.multicast(&w, noc.locate(peer));
    noc.write_barrier();
    w.pop();
}

fn main() {}
