//! TT0412: the last chip of a line has no neighbour to its east.

use tt_runtime::{Cluster, Cores, Device, Result, Topology};

#[tt_kernel::program]
mod example {
    use tt_kernel::prelude::*;

    #[writer]
    fn greet(noc: Noc1, fabric: Fabric, came: Semaphore) {
        let mut link = fabric.connect(noc, Direction::East, 0);
        link.slot().increment(fabric.hops(1), came, noc.locate(noc.here()), 1);
        link.close();
        came.wait_min(1);
    }
}

pub fn launch(_device: &Device) -> Result<()> {
    Cluster::open(Topology::line(3))?.run(vec![example::Args {}.on(Cores::grid(1, 1)); 3])?;
    Ok(())
}
