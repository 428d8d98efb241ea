//! TT0106: one page is read into several.

use tt_kernel::prelude::*;

#[reader]
fn read(noc: Noc0, x: Input<Bf16>, mut a: Producer<Bf16>) {
    let mut w = a.reserve(1);
    noc.read(x.page(0), &mut w[..]);
    noc.read_barrier();
    w.push();
}

fn main() {}
