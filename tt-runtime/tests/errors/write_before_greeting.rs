//! TT0415: a chip writes to a neighbour that may still be in its last launch.

use tt_runtime::{Cluster, Cores, Device, Result, Topology};

#[tt_kernel::program(buffers(tiles = 2), allow(TT0312))]
mod example {
    use tt_kernel::prelude::*;

    #[writer]
    fn send(noc: Noc1, fabric: Fabric, mut tiles: Scratch<Bf16>, ready: Semaphore, came: Semaphore) {
        let (next, here) = (fabric.hops(1), noc.locate(noc.here()));
        let mut back = fabric.connect(noc, Direction::West, 0);
        back.slot().increment(next, ready, here, 1);
        back.close();
        noc.fill(&mut tiles[0], 1.0);
        let mut link = fabric.connect(noc, Direction::East, 0);
        link.slot().write_then_increment(next, &tiles[0], tiles[1].on(here), came, here, 1);
        link.close();
        came.wait_min(1);
    }
}

pub fn launch(_device: &Device) -> Result<()> {
    Cluster::open(Topology::ring(3))?.run(vec![example::Args {}.on(Cores::grid(1, 1)); 3])?;
    Ok(())
}
