//! TT0504: a ragged tile is widened, and its padding is taken to be zero.

use tt_runtime::{Cores, Device, Result};

#[tt_kernel::program(buffers(tile = 1))]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn widen(noc: Noc0, x: Input<Bf16>, z: Output<Bf16>, mut tile: Scratch<Bf16>) {
        noc.read(x.page(0), &mut tile[0]);
        noc.read_barrier();
        noc.write(&tile[0], z.page(0));
        noc.write_barrier();
    }
}

pub fn launch(device: &Device) -> Result<()> {
    let x = &device.upload(&[1.0; 320], [32, 10])?;
    let z = &mut device.alloc([32, 32])?;
    device.run(example::Args { x, z }.on(Cores::grid(1, 1)))?;
    Ok(())
}
