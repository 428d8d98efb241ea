//! TT0508: a buffer is written while another in the same memory still has a page there.

use tt_runtime::{Cores, Device, Result};

#[tt_kernel::program(buffers(output = 1, sums(depth = 1, shares = output)))]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn fill(noc: Noc0, mut output: Producer<Bf16>, mut sums: Scratch<F32>) {
        let mut tile = output.reserve(1);
        noc.fill(&mut tile[0], 1.0);
        tile.push();
        noc.fill(&mut sums[0], 0.0);
    }

    #[writer]
    fn write(noc: Noc1, z: Output<Bf16>, mut output: Consumer<Bf16>) {
        let tile = output.wait(1);
        noc.write(&tile[0], z.page(0));
        noc.write_barrier();
        tile.pop();
    }
}

pub fn launch(device: &Device) -> Result<()> {
    let z = &mut device.alloc([32, 32])?;
    device.run(example::Args { z }.on(Cores::grid(1, 1)))?;
    Ok(())
}
