//! TT0411: `verify` meets a branch on data. A run decides it.

use tt_runtime::{Cores, Device, Result, Verdict};

#[tt_kernel::program(buffers(count(depth = 1, width = 1)))]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(noc: Noc0, x: Input<Row<U32>>, mut count: Scratch<Row<U32>>) {
        noc.read(x.page(0), &mut count[0]);
        noc.read_barrier();
        if count[0].load(0) == 0 {
            dprint!("nothing to do");
        }
    }
}

pub fn launch(device: &Device) -> Result<()> {
    let x = &device.upload(&[3], [1, 1])?;
    if let Verdict::Undecided(reason) = device.verify(example::Args { x }.on(Cores::grid(1, 1))) {
        return Err(reason.into());
    }
    Ok(())
}
