//! TT0202: a zero fill is waited for as if it were a write.

use tt_kernel::prelude::*;

#[reader]
fn read(noc: Noc0, mut a: Producer<Bf16>) {
    let mut w = a.reserve(1);
    noc.zero(&mut w[0]);
    noc.write_barrier();
    w.push();
}

fn main() {}
