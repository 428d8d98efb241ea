use tt_kernel::prelude::*;

#[reader]
fn read(noc: Noc0, from: Scratch<Bf16>, mut a: Producer<Bf16>) {
    let row = noc.cover(Cores::row(noc.here().y, 0..4));
    let mut w = a.reserve(1);
    noc.multicast_into(&from[0], &mut w[0], row);
    noc.write_barrier();
    w.push();
    noc.write_barrier();
}
