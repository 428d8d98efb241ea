//! TT0103: a producer waits.

use tt_kernel::prelude::*;

#[reader]
fn read(mut a: Producer<Bf16>) {
    a.wait(1).pop();
}

fn main() {}
