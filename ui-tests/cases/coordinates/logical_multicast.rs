//! TT0109: a multicast names logical cores.

use tt_kernel::prelude::*;

#[reader]
fn read(noc: Noc0, mut a: Consumer<Bf16>, row: Cores) {
    let w = a.wait(1);
    noc.multicast(&w, row);
    noc.write_barrier();
    w.pop();
}

fn main() {}
