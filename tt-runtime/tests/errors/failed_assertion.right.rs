use tt_runtime::{Cores, Device, Result};

#[tt_kernel::program(buffers(ids(depth = 1, width = 1)))]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(noc: Noc0, x: Input<Row<U32>>, mut ids: Scratch<Row<U32>>) {
        noc.read(x.page(0), &mut ids[0]);
        noc.read_barrier();
        let id = ids[0].load(0);
        assert!(id < 100, "there is no token {id}");
    }
}

pub fn launch(device: &Device) -> Result<()> {
    let x = &device.upload(&[99], [1, 1])?;
    device.run(example::Args { x }.on(Cores::grid(1, 1)))?;
    Ok(())
}
