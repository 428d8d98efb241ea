//! TT0701: a tensor has a format that ttnn lacks.

use tt_export::Export;
use tt_kernel::prelude::*;
use tt_runtime::{BufferDef, Device, Result};

#[reader]
fn read(noc: Noc0, x: Input<F16>, mut tile: Scratch<F16>) {
    noc.read(x.page(0), &mut tile[0]);
    noc.read_barrier();
}

pub fn export(device: &Device) -> Result<Export> {
    let x = &device.alloc::<F16>([32, 32])?;
    Export::new(device, read { x, tile: &BufferDef::tiles("tile", 1) }.on(Core::new(0, 0)))
}
