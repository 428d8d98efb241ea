use tt_kernel::prelude::*;

#[reader]
fn read(noc: Noc0, x: Input<Bf16>, mut a: Producer<Bf16>) {
    let mut tile = a.reserve(1);
    noc.read(x.page(0), &mut tile[0]);
    noc.read_barrier();
    fill_padding(noc, &mut tile[0], (32, 20), 0.0);
    tile.push();
}
