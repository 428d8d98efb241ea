//! TT0502: a reset can erase the next increment.

use tt_runtime::{Cores, Device, Result};

#[tt_kernel::program(allow(TT0502))]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn meet(noc: Noc0, arrived: Semaphore) {
        for _ in 0..2 {
            if noc.here().x == 1 {
                noc.increment(arrived, noc.locate(Core::new(0, 0)), 1);
            } else {
                arrived.wait_min(1);
                arrived.set(0);
            }
        }
        noc.atomic_barrier();
    }
}

pub fn launch(device: &Device) -> Result<()> {
    device.run(example::Args {}.on(Cores::grid(2, 1)))?;
    Ok(())
}
