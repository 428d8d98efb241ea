//! TT0106: a read converts formats.

use tt_kernel::prelude::*;

#[reader]
fn read(noc: Noc0, x: Input<F32>, mut a: Producer<Bf16>) {
    let mut w = a.reserve(1);
    noc.read(x.page(0), &mut w[0]);
    noc.read_barrier();
    w.push();
}

fn main() {}
