//! What a launch that found no mistake tells.

use std::fmt;
use std::time::Duration;

use tt_kernel_ir::{Core, fault};

use crate::launch::Placed;

/// The result of a run or of a verification that found no mistake. It prints as a short summary.
#[derive(Clone, Debug)]
pub struct Report {
    name: String,
    cores: u32,
    cycles: u64,
    clock_mhz: u32,
    printed: Vec<(Core, String)>,
}

impl Report {
    pub(crate) fn new(placed: &Placed<'_>, cycles: u64, printed: Vec<(Core, String)>) -> Self {
        let (name, clock_mhz) = (placed.name.clone(), placed.device.chip().clock_mhz());
        Self { name, cores: placed.cores.len() as u32, cycles, clock_mhz, printed }
    }

    /// The predicted cycles on the device, until the last kernel ends.
    pub fn cycles(&self) -> u64 {
        self.cycles
    }

    /// The predicted time on the device.
    pub fn time(&self) -> Duration {
        Duration::from_secs_f64(self.cycles as f64 / (f64::from(self.clock_mhz) * 1e6))
    }

    /// What `dprint!` printed, with the core that printed it. It also goes to standard error as the launch runs.
    pub fn printed(&self) -> &[(Core, String)] {
        &self.printed
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "`{}` on {}: {} cycles, {:.1?}",
            self.name,
            fault::count(self.cores, "core"),
            self.cycles,
            self.time()
        )
    }
}
