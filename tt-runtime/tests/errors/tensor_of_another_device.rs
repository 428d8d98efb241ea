//! TT0605: a tensor is used on a device that does not hold it.

use tt_runtime::{Bf16, Device, Result};

pub fn launch(device: &Device) -> Result<()> {
    let other = Device::open(device.board())?;
    let x = device.upload::<Bf16>(&[1.0; 1024], [32, 32])?;
    other.download(&x)?;
    Ok(())
}
