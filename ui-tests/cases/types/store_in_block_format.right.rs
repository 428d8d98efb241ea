use tt_kernel::prelude::*;

#[reader]
fn read(noc: Noc0, mut mask: Producer<Bf16>) {
    let mut w = mask.reserve(1);
    noc.fill(&mut w[0], 1.0);
    w.push();
}
