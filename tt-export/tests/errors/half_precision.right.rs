use tt_export::Export;
use tt_kernel::prelude::*;
use tt_runtime::{BufferDef, Device, Result};

#[reader]
fn read(noc: Noc0, x: Input<Bf16>, mut tile: Scratch<Bf16>) {
    noc.read(x.page(0), &mut tile[0]);
    noc.read_barrier();
}

pub fn export(device: &Device) -> Result<Export> {
    let x = &device.alloc::<Bf16>([32, 32])?;
    Export::new(device, read { x, tile: &BufferDef::tiles("tile", 1) }.on(Core::new(0, 0)))
}
