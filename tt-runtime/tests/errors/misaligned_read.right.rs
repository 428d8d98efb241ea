use tt_runtime::{Cores, Device, Result};

#[tt_kernel::program(buffers(row(depth = 1, width = 64)))]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(noc: Noc0, x: Input<Row<Bf16>>, mut row: Scratch<Row<Bf16>>) {
        noc.read(x.page(0).part(8..24), &mut row[0][8..24]);
        noc.read_barrier();
    }
}

pub fn launch(device: &Device) -> Result<()> {
    let x = &device.upload(&[1.0; 64], [1, 64])?;
    device.run(example::Args { x }.on(Cores::grid(1, 1)))?;
    Ok(())
}
