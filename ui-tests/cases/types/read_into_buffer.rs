//! TT0103: a read fills a buffer with no window.

use tt_kernel::prelude::*;

#[reader]
fn read(noc: Noc0, x: Input<Bf16>, mut a: Producer<Bf16>) {
    let w = a.reserve(1);
    noc.read(x.page(0), &mut a);
    noc.read_barrier();
    w.push();
}

fn main() {}
