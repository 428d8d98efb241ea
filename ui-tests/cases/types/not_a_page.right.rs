use tt_kernel::prelude::*;

#[reader]
fn read(mut a: Producer<F32>) {
    a.reserve(1).push();
}
