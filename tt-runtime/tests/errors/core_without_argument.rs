//! TT0604: a core of the launch has no value for an argument.

use tt_runtime::{Core, Cores, Device, Result};

#[tt_kernel::program]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn show(#[per_core] tiles: u32) {
        dprint!("{tiles} tiles");
    }
}

pub fn launch(device: &Device) -> Result<()> {
    let tiles = [(Core::new(0, 0), 3), (Core::new(1, 0), 2)].into_iter().collect();
    device.run(example::Args { tiles }.on(Cores::grid(3, 1)))?;
    Ok(())
}
