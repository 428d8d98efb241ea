use tt_kernel::prelude::*;

#[reader]
fn read(noc: Noc0, x: Input<Bf16>, mut a: Producer<Bf16>, block: u32) {
    let mut w = a.reserve(block);
    noc.read(x.page(0), &mut w[block - 1]);
    noc.read_barrier();
    w.push();
}
