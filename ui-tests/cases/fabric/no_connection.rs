//! TT0111: a packet sent without a connection.

use tt_kernel::prelude::*;

#[writer]
fn signal(noc: Noc1, fabric: Fabric, came: Semaphore) {
    fabric.increment(fabric.hops(1), came, noc.locate(noc.here()), 1);
}

fn main() {}
