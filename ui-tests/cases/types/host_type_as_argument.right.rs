use tt_kernel::prelude::*;

#[reader]
fn read(_sizes: [u32; 4], mut a: Producer<Bf16>) {
    a.reserve(1).push();
}
