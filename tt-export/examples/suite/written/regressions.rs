//! Programs on which the model or the tools once disagreed with the simulator. Each asserts the simulator's values.

use tt_export::Export;
use tt_kernel::Core;
use tt_runtime::{Bf16, Bfp4, Device, Result, Sharding};

use super::record;

#[tt_kernel::program]
mod narrow {
    use tt_kernel::prelude::*;

    #[compute]
    fn convert(mut regs: DstRegs, x: Shard<Input<Bf16>>, mut y: Shard<Output<Bfp4>>) {
        let dst = regs.acquire();
        dst[0].copy(&x[0]);
        let dst = dst.commit();
        dst[0].pack(&mut y[0]);
        dst.release();
    }
}

/// `bfp8_precise` also leaves out the first rounding on the way to `bfp4`, which would carry 3.953125 up to 4.
pub fn precise_bfp4(device: &Device) -> Result<Export> {
    let core = Core::new(0, 0);
    let x = device.upload_to::<Bf16>(&[4.0, 3.953_125].repeat(512), [32, 32], Sharding::height(core.into()))?;
    let mut y = device.alloc_in::<Bfp4>([32, 32], Sharding::height(core.into()))?;
    let export = record(device, narrow::Args { x: &x, y: &mut y }.on(core).bfp8_precise(true))?;
    assert_eq!(device.download(&y)?, [4.0, 3.0].repeat(512));
    Ok(export)
}

#[tt_kernel::program]
mod roaming {
    use tt_kernel::prelude::*;

    #[compute]
    fn double(mut regs: DstRegs, x: Shard<Input<Bf16>>, mut y: Shard<Output<Bf16>>) {
        let slot = x[0].load(0) as u32;
        let dst = regs.acquire();
        dst[slot].copy(&x[0]);
        dst[slot].add_slot(&dst[slot]);
        let dst = dst.commit();
        dst[slot].pack(&mut y[0]);
        dst.release();
    }
}

/// SFPI 6.12 encodes a slot that is only known at run time wrongly on Blackhole, which its stand-in header makes good.
pub fn run_time_slot(device: &Device) -> Result<Export> {
    let core = Core::new(0, 0);
    let x = device.upload_to::<Bf16>(&[3.0; 1024], [32, 32], Sharding::height(core.into()))?;
    let mut y = device.alloc_in::<Bf16>([32, 32], Sharding::height(core.into()))?;
    let export = record(device, roaming::Args { x: &x, y: &mut y }.on(core))?;
    assert_eq!(device.download(&y)?, [6.0; 1024]);
    Ok(export)
}
