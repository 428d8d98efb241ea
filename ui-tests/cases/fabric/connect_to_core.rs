//! TT0109: a connection to a core.

use tt_kernel::prelude::*;

#[writer]
fn signal(noc: Noc1, fabric: Fabric, came: Semaphore) {
    let mut link = fabric.connect(noc, noc.here(), 0);
    link.slot().increment(fabric.hops(1), came, noc.locate(noc.here()), 1);
    link.close();
}

fn main() {}
