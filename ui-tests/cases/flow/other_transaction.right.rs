use tt_kernel::prelude::*;

#[reader]
fn read(noc: Noc0, x: Input<Bf16>, mut a: Producer<Bf16>) {
    let mut w = a.reserve(2);
    noc.transaction(1).read(x.page(0), &mut w[0]);
    noc.transaction(2).read(x.page(1), &mut w[1]);
    noc.transaction(1).read_barrier();
    w.push_first(1);
    noc.read_barrier();
    w.push();
}
