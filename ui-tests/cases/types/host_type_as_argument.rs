//! TT0107: an argument cannot travel to a core.

use tt_kernel::prelude::*;

#[reader]
fn read(_sizes: Vec<u32>, mut a: Producer<Bf16>) {
    a.reserve(1).push();
}

fn main() {}
