//! TT0111: a packet is sent without waiting for room in the router.

use tt_kernel::prelude::*;

#[reader]
fn read(noc: Noc0, fabric: Fabric, ready: Semaphore) {
    let mut link = fabric.connect(noc, Direction::East, 0);
    link.increment(fabric.hops(1), ready, noc.locate(noc.here()), 1);
    link.close();
}

fn main() {}
