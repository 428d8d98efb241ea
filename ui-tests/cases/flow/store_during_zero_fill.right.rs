use tt_kernel::prelude::*;

#[reader]
fn read(noc: Noc0, mut a: Producer<Bf16>) {
    let mut w = a.reserve(1);
    noc.zero(&mut w[0]);
    noc.read_barrier();
    noc.store(&mut w[0], 0, 1.0);
    w.push();
}
