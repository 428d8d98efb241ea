//! TT0408: a loop steps over its end.

use tt_runtime::{Cores, Device, Result};

#[tt_kernel::program]
mod example {
    #[reader]
    fn count(tiles: u64) {
        let mut done = 0;
        while done != tiles {
            done += 4;
        }
    }
}

pub fn launch(device: &Device) -> Result<()> {
    device.run(example::Args { tiles: 10 }.on(Cores::grid(1, 1)).step_limit(1_000_000))?;
    Ok(())
}
