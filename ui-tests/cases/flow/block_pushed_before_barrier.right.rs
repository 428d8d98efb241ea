use tt_kernel::prelude::*;

#[reader]
fn read(noc: Noc0, x: Input<Bf16>, mut a: Producer<Bf16>, block: u32) {
    let mut w = a.reserve(block);
    for i in 0..block {
        noc.read(x.page(i), &mut w[i]);
    }
    noc.read_barrier();
    w.push();
}
