use tt_runtime::{Cores, Device, Result};

#[tt_kernel::program(buffers(tile = 1))]
mod example {
    use tt_kernel::prelude::*;

    #[writer]
    fn write(noc: Noc1, z: Output<Bf16>, mut tile: Scratch<Bf16>) {
        noc.zero(&mut tile);
        noc.read_barrier();
        noc.fill(&mut tile[0][..4], 0.25);
        noc.write(&tile[0], z.page(0));
        noc.write_barrier();
    }
}

pub fn launch(device: &Device) -> Result<()> {
    let z = &mut device.alloc([32, 32])?;
    device.run(example::Args { z }.on(Cores::grid(1, 1)))?;
    Ok(())
}
