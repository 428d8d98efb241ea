//! TT0602: a shard is larger than a core's L1.

use tt_runtime::{Bf16, Cores, Device, Result, Sharding};

pub fn launch(device: &Device) -> Result<()> {
    device.alloc_in::<Bf16>([2048, 2048], Sharding::height(Cores::grid(2, 2)))?;
    Ok(())
}
