use tt_kernel::prelude::*;

#[reader]
fn clear(noc: Noc0, mut a: Producer<Bf16>) {
    let mut w = a.reserve(1);
    noc.zero(&mut w);
    noc.read_barrier();
    w.push();
}
