//! TT0704: a device gives other bits than the model.

use tt_export::Metalium;
use tt_runtime::Result;

use crate::stand_in::{counting, launch_copy};

pub fn copy_on(faulty_device: Metalium) -> Result<()> {
    let device = faulty_device.compare(true).open()?;
    let (x, _) = counting(&device);
    launch_copy(&device, &x, &mut device.alloc(x.shape())?)
}
