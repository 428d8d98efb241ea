use tt_kernel::prelude::*;

#[reader]
fn read(noc: Noc0, fabric: Fabric, ready: Semaphore) {
    let mut link = fabric.connect(noc, Direction::East, 0);
    link.slot().increment(fabric.hops(1), ready, noc.locate(noc.here()), 1);
    link.close();
}
