use tt_runtime::{ChipCoord, ChipId, Cluster, Cores, Device, Direction, MeshId, Result, Topology};

#[tt_kernel::program]
mod example {
    use tt_kernel::prelude::*;

    #[writer]
    fn greet(noc: Noc1, fabric: Fabric, came: Semaphore) {
        if fabric.mesh().index == 0 && fabric.chip().column == 0 {
            let mut link = fabric.connect(noc, Direction::East, 0);
            link.slot().increment(fabric.line(1..2), came, noc.locate(noc.here()), 1);
            link.close();
        } else if fabric.mesh().index == 0 {
            came.wait_min(1);
        }
    }
}

pub fn launch(_device: &Device) -> Result<()> {
    let chip = |mesh, column| ChipId::new(MeshId::new(mesh), ChipCoord::new(0, column));
    let meshes = Topology::mesh(1, 2).with_meshes(&Topology::mesh(1, 2));
    let cluster = Cluster::open(meshes.with_join(chip(0, 1), Direction::East, chip(1, 0), Direction::West))?;
    cluster.run(vec![example::Args {}.on(Cores::grid(1, 1)); 4])?;
    Ok(())
}
