//! TT0603: the board has no such grid.

use tt_runtime::{Device, Result};

pub fn launch(device: &Device) -> Result<()> {
    Device::open(device.board().with_grid(11, 10)?)?;
    Ok(())
}
