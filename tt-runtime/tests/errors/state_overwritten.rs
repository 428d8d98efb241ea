//! TT0419: a plain read comes between the state and the read that uses it.

use tt_runtime::{Bf16, Core, Device, DramSharding, Result};

#[tt_kernel::program(buffers(tiles = 2))]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(noc: Noc0, weights: Input<Bf16>, bias: Input<Bf16>, mut tiles: Scratch<Bf16>) {
        noc.set_read_state(weights.page(0));
        noc.read(bias.page(0), &mut tiles[0]);
        noc.read_with_state(weights.page(1), &mut tiles[1]);
        noc.read_barrier();
    }
}

pub fn launch(device: &Device) -> Result<()> {
    let weights = &device.upload_to::<Bf16>(&[1.0; 2048], [32, 64], DramSharding::width(1))?;
    let bias = &device.upload::<Bf16>(&[1.0; 1024], [32, 32])?;
    device.run(example::Args { weights, bias }.on(Core::new(0, 0)))?;
    Ok(())
}
