//! TT0101: `drop`, which would hide a missing push.

use tt_kernel::prelude::*;

#[reader]
fn read(mut a: Producer<Bf16>) {
    let w = a.reserve(1);
    drop(w);
}

fn main() {}
