//! TT0205: a constant index is past its window.

use tt_kernel::prelude::*;

#[reader]
fn read(noc: Noc0, x: Input<Bf16>, mut a: Producer<Bf16>) {
    let mut w = a.reserve(2);
    noc.read(x.page(0), &mut w[2]);
    noc.read_barrier();
    w.push();
}

fn main() {}
