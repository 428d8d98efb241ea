use tt_kernel::prelude::*;

#[device]
fn finish(tile: Reserved<'_, Bf16>) {
    tile.push();
}

#[reader]
fn read(noc: Noc0, x: Input<Bf16>, mut a: Producer<Bf16>) {
    let mut tile = a.reserve(1);
    noc.read(x.page(0), &mut tile[0]);
    noc.read_barrier();
    finish(tile);
}
