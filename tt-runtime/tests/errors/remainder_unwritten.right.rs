use tt_runtime::{Cores, Device, Result, split};

#[tt_kernel::program(buffers(tile = 1))]
mod example {
    use tt_kernel::prelude::*;

    #[writer]
    fn write(noc: Noc1, z: Output<Bf16>, mut tile: Scratch<Bf16>, work: Span) {
        noc.fill(&mut tile, 1.0);
        for page in work {
            noc.write(&tile[0], z.page(page));
        }
        noc.write_barrier();
    }
}

pub fn launch(device: &Device) -> Result<()> {
    let z = &mut device.alloc([96, 32])?;
    let work = split(z.pages());
    device.run(example::Args { z, work }.on(Cores::grid(2, 1)))?;
    Ok(())
}
