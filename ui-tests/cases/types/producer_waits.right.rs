use tt_kernel::prelude::*;

#[reader]
fn read(mut a: Producer<Bf16>) {
    a.reserve(1).push();
}
