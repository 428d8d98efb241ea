use tt_kernel::prelude::*;

#[reader]
fn read(noc: Noc0, x: Input<Bf16>, mut a: Producer<Bf16>) {
    let mut w = a.reserve(4);
    for i in 0..4 {
        noc.read(x.page(i), &mut w[i]);
    }
    noc.read_barrier();
    w.push();
}
