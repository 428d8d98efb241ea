//! Two chips swap a tile.

use tt_runtime::{Bf16, Cluster, Core, DataFormat, Launch, Placement, Tensor};

#[tt_kernel::program(buffers(tile = 1))]
#[requires(fabric.rows() == 1 && fabric.columns() == 2 && launch.len() == 1)]
mod swap {
    use tt_kernel::prelude::*;

    #[writer]
    fn send(
        noc: Noc1,
        fabric: Fabric,
        x: Input<Bf16>,
        y: Output<Bf16>,
        mut tile: Scratch<Bf16>,
        ready: Semaphore,
        came: Semaphore,
    ) {
        let side = if fabric.chip().column == 0 { Direction::East } else { Direction::West };
        let (other, here) = (fabric.hops(1), noc.locate(noc.here()));
        noc.read(x.page(0), &mut tile[0]);
        noc.read_barrier();
        let mut link = fabric.connect(noc, side, 0);
        link.slot().increment(other, ready, here, 1);
        ready.wait_min(1);
        link.slot().write_then_increment(other, &tile[0], y.page(0), came, here, 1);
        link.close();
        came.wait_min(1);
    }
}

pub struct Exchange {
    /// Each chip's is full of its number.
    pub xs: Vec<Tensor<Bf16>>,
    pub ys: Vec<Tensor<Bf16>>,
}

impl Exchange {
    pub fn new(cluster: &Cluster) -> Self {
        let xs = (0_u8..)
            .zip(cluster.devices())
            .map(|(chip, device)| device.upload(&[f32::from(chip); 1024], [32, 32]).unwrap());
        Self { xs: xs.collect(), ys: cluster.alloc_as(DataFormat::Bf16, [32, 32], Placement::Dram).unwrap() }
    }

    pub fn launches(&mut self) -> Vec<Launch<'_>> {
        self.xs.iter().zip(&mut self.ys).map(|(x, y)| swap::Args { x, y }.on(Core::new(0, 0))).collect()
    }
}
