//! TT0401: a core waits for one signal more than is sent.

use tt_runtime::{Cores, Device, Result};

#[tt_kernel::program]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn meet(noc: Noc0, arrived: Semaphore, cores: u32) {
        if noc.here().x == 0 {
            arrived.wait_eq(cores);
        } else {
            noc.increment(arrived, noc.locate(Core::new(0, 0)), 1);
            noc.atomic_barrier();
        }
    }
}

pub fn launch(device: &Device) -> Result<()> {
    device.run(example::Args { cores: 4 }.on(Cores::grid(4, 1)))?;
    Ok(())
}
