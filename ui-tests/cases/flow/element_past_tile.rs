//! TT0205: elements are counted in bytes.

use tt_kernel::prelude::*;

#[reader]
fn read(noc: Noc0, mut a: Producer<Bf16>) {
    let mut w = a.reserve(1);
    for i in 0..2048 {
        noc.store(&mut w[0], i, 1.0);
    }
    w.push();
}

fn main() {}
