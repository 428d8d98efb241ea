use tt_kernel::prelude::*;

#[reader]
fn read(sizes: [u32; 3], mut a: Producer<Bf16>) {
    for i in 0..2 {
        a.reserve(sizes[i + 1]).push();
    }
}
