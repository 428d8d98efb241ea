//! TT0416: every router of a loaded ring is full.

use tt_runtime::{Cluster, Cores, Device, Result, Topology};

#[tt_kernel::program]
mod example {
    use tt_kernel::prelude::*;

    #[writer]
    fn send(noc: Noc1, fabric: Fabric, came: Semaphore) {
        let mut link = fabric.connect(noc, Direction::East, 0);
        for _ in 0..200 {
            link.slot().increment(fabric.hops(7), came, noc.locate(noc.here()), 1);
        }
        link.close();
        came.wait_min(200);
    }
}

pub fn launch(_device: &Device) -> Result<()> {
    let ring = Topology::ring(8).with_slots(1, 2).with_start_skew(0);
    let ring = ring.without_bubble_rule();
    Cluster::open(ring)?.run(vec![example::Args {}.on(Cores::grid(1, 1)); 8])?;
    Ok(())
}
