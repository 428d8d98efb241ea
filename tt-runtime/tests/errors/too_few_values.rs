//! TT0601: the data do not fill the shape.

use tt_runtime::{Bf16, Device, Result};

pub fn launch(device: &Device) -> Result<()> {
    device.upload::<Bf16>(&[1.0; 1000], [32, 32])?;
    Ok(())
}
