//! Buffers that fit L1 only because different cores have them.

use tt_export::Export;
use tt_kernel::BufferDef;
use tt_kernel::prelude::*;
use tt_runtime::{Device, Result};

use super::{floats, record};

/// Takes three pages through both ends of `large` and through `common`. Buffers that overlapped would spoil one.
#[reader]
fn stage(noc: Noc0, x: Input<Bf16>, y: Output<Bf16>, first: u32, mut large: Scratch<Bf16>, mut common: Scratch<Bf16>) {
    let last = large.len() - 1;
    for slot in 0..common.len() {
        noc.read(x.page(first), &mut common[slot]);
    }
    noc.read_barrier();
    noc.read(x.page(first + 1), &mut large[0]);
    noc.read(x.page(first + 2), &mut large[last]);
    noc.read_barrier();
    noc.write(&common[1], y.page(first));
    noc.write(&large[0], y.page(first + 1));
    noc.write(&large[last], y.page(first + 2));
    noc.write_barrier();
}

/// Two large buffers of different sizes at one address, below one that all cores have.
pub fn shared_addresses(device: &Device) -> Result<Export> {
    let x = &device.upload(&floats(9 * 1024), [9 * 32, 32])?;
    let y = &device.alloc([9 * 32, 32])?;
    let left = &BufferDef::tiles("left", 400);
    let right = &BufferDef::tiles("right", 402);
    let common = &BufferDef::tiles("common", 2);
    let on = |column: u32, large| stage { x, y, first: 3 * column, large, common }.on(Core::new(column, 0));
    record(device, on(0, left).with(on(1, right)).with(on(2, left)))
}
