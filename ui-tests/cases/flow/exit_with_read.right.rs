use tt_kernel::prelude::*;

#[reader]
fn read(noc: Noc0, x: Input<Bf16>, mut y: Shard<Output<Bf16>>) {
    for i in 0..y.pages() {
        noc.read(x.page(i), &mut y[i]);
    }
    noc.read_barrier();
}
