use tt_kernel::prelude::*;

#[writer]
fn signal(noc: Noc1, fabric: Fabric, came: Semaphore, last: bool) {
    let (next, core) = (fabric.hops(1), noc.locate(Core::new(1, 0)));
    let mut link = fabric.connect(noc, Direction::East, 0);
    link.slot().increment(next, came, core, 1);
    if last {
        link.slot().increment(next, came, core, 2);
    }
    link.close();
}
