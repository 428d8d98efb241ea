//! TT0409: 32-bit integers go through a 16-bit DST.

use tt_runtime::{Cores, Device, I32, Result, Sharding};

#[tt_kernel::program]
mod example {
    use tt_kernel::prelude::*;

    #[compute]
    fn copy(mut regs: DstRegs, x: Shard<Input<I32>>, mut z: Shard<Output<I32>>) {
        let dst = regs.acquire();
        dst[0].copy(&x[0]);
        let dst = dst.commit();
        dst[0].pack(&mut z[0]);
        dst.release();
    }
}

pub fn launch(device: &Device) -> Result<()> {
    let core = Cores::grid(1, 1);
    let x = &device.upload_to::<I32>(&[7; 1024], [32, 32], Sharding::height(core))?;
    let z = &mut device.alloc_in([32, 32], Sharding::height(core))?;
    device.run(example::Args { x, z }.on(core))?;
    Ok(())
}
