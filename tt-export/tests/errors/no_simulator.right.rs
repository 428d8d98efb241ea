use tt_export::Metalium;
use tt_runtime::{Device, Result};

pub fn open(options: Metalium) -> Result<Device> {
    options.simulator(None).open()
}
