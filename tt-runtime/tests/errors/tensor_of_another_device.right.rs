use tt_runtime::{Bf16, Device, Result};

pub fn launch(device: &Device) -> Result<()> {
    let other = Device::open(device.board())?;
    let x = device.upload::<Bf16>(&[1.0; 1024], [32, 32])?;
    other.upload::<Bf16>(&device.download(&x)?, x.shape())?;
    Ok(())
}
