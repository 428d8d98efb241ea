use tt_runtime::{Cores, Device, Result};

#[tt_kernel::program]
mod example {
    use tt_kernel::prelude::*;

    #[reader(when = core.x == 0)]
    fn signal(noc: Noc0, go: Semaphore) {
        noc.multicast_set(go, noc.cover(Cores::row(0, 0..4)), 1);
        noc.write_barrier();
    }
}

pub fn launch(device: &Device) -> Result<()> {
    device.run(example::Args {}.on(Cores::grid(4, 1)))?;
    Ok(())
}
