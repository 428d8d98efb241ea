//! TT0410: the last multicast is linked.

use tt_runtime::{Cores, Device, Result};

#[tt_kernel::program(buffers(tile = 1), allow(TT0410))]
mod example {
    use tt_kernel::prelude::*;

    #[reader(when = core.x == 0)]
    fn send(noc: Noc0, mut tile: Scratch<Bf16>) {
        noc.fill(&mut tile, 1.0);
        noc.multicast_linked(&tile, noc.cover(Cores::row(0, 0..4)));
        noc.write_barrier();
    }
}

pub fn launch(device: &Device) -> Result<()> {
    device.run(example::Args {}.on(Cores::grid(4, 1)))?;
    Ok(())
}
