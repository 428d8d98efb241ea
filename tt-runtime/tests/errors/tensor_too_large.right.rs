use tt_runtime::{Bf16, Cores, Device, Result, Sharding};

pub fn launch(device: &Device) -> Result<()> {
    device.alloc_in::<Bf16>([2048, 2048], Sharding::height(Cores::grid(8, 8)))?;
    Ok(())
}
