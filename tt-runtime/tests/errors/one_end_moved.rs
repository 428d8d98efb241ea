//! TT0420: the producer moves a buffer, and its consumer does not.

use tt_runtime::{Cores, Device, Result};

#[tt_kernel::program(buffers(row(depth = 1, width = 32, slack = 8)))]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn fill(noc: Noc0, mut row: Producer<Row<F32>>) {
        row.move_to(8);
        let mut page = row.reserve(1);
        noc.fill(&mut page[0], 1.0);
        page.push();
    }

    #[writer]
    fn write(noc: Noc1, z: Output<Row<F32>>, mut row: Consumer<Row<F32>>) {
        let page = row.wait(1);
        noc.write(&page[0], z.page(0));
        noc.write_barrier();
        page.pop();
    }
}

pub fn launch(device: &Device) -> Result<()> {
    let z = &mut device.alloc([1, 32])?;
    device.run(example::Args { z }.on(Cores::grid(1, 1)))?;
    Ok(())
}
