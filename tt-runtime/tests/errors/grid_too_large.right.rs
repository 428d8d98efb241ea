use tt_runtime::{Device, Result};

pub fn launch(device: &Device) -> Result<()> {
    Device::open(device.board().with_grid(8, 7)?)?;
    Ok(())
}
