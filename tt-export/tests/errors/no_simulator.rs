//! TT0703: the simulator's library is not where it is said to be.

use tt_export::Metalium;
use tt_runtime::{Device, Result};

pub fn open(options: Metalium) -> Result<Device> {
    options.simulator(Some("libttsim.os".as_ref())).open()
}
