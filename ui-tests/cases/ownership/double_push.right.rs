use tt_kernel::prelude::*;

#[reader]
fn read(mut a: Producer<Bf16>) {
    let mut w = a.reserve(2);
    w.push_first(1);
    w.push();
}
