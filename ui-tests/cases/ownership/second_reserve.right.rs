use tt_kernel::prelude::*;

#[reader]
fn read(mut a: Producer<Bf16>) {
    let mut w = a.reserve(2);
    w.grow_to(4);
    w.push_first(2);
    w.push();
}
