//! TT0417: one core has passed a page through its buffer, and the other has not.

use tt_runtime::{Cores, Device, Result};

#[tt_kernel::program(buffers(pages = 2, copy = 1), allow(TT0417))]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn swap(noc: Noc0, mut pages: Local<Bf16>, mut copy: Scratch<Bf16>, ready: Semaphore) {
        let (me, warm_up) = (noc.here().x, noc.here().x);
        let other = noc.locate(Core::new(1 - me, 0));
        pages.reserve(warm_up).push();
        pages.wait(warm_up).pop();
        let mut page = pages.reserve(1);
        noc.fill(&mut page, 7.0);
        noc.increment(ready, other, 1);
        ready.wait_eq(1);
        noc.read(page[0].on(other), &mut copy[0]);
        noc.read_barrier();
        noc.atomic_barrier();
        page.push();
        pages.wait(1).pop();
    }
}

pub fn launch(device: &Device) -> Result<()> {
    device.run(example::Args {}.on(Cores::grid(2, 1)))?;
    Ok(())
}
