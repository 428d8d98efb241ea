use tt_kernel::prelude::*;

#[reader]
fn read(mut a: Producer<Bf16>) {
    let w = a.reserve(1);
    w.push();
}
