use tt_runtime::{Bf16, Cluster, Core, DataFormat, Device, Placement, Result, Topology};

#[tt_kernel::program(buffers(tile = 1))]
mod example {
    use tt_kernel::prelude::*;

    #[writer]
    fn send(noc: Noc1, fabric: Fabric, z: Output<Bf16>, mut tile: Scratch<Bf16>, came: Semaphore) {
        noc.fill(&mut tile[0], 1.0);
        let mut link = fabric.connect(noc, Direction::East, 0);
        link.slot().write_then_increment(fabric.hops(1), &tile[0], z.page(0), came, noc.locate(noc.here()), 1);
        link.close();
        came.wait_min(1);
    }
}

pub fn launch(_device: &Device) -> Result<()> {
    let cluster = Cluster::open(Topology::ring(3))?;
    let (chips, format, shape) = (cluster.devices(), DataFormat::Bf16, [32, 32]);
    let _extra = chips[0].alloc_as::<Bf16>(format, shape, Placement::Dram)?;
    let mut zs = cluster.alloc_as::<Bf16>(format, shape, Placement::Dram)?;
    zs.iter_mut().for_each(|z| z.set_persistent(true));
    cluster.run(zs.iter_mut().map(|z| example::Args { z }.on(Core::new(0, 0))))?;
    Ok(())
}
