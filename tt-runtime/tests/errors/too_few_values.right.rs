use tt_runtime::{Bf16, Device, Result};

pub fn launch(device: &Device) -> Result<()> {
    device.upload::<Bf16>(&[1.0; 1024], [32, 32])?;
    Ok(())
}
