//! TT0204: a kernel ends with reads in flight.

use tt_kernel::prelude::*;

#[reader]
fn read(noc: Noc0, x: Input<Bf16>, mut y: Shard<Output<Bf16>>) {
    for i in 0..y.pages() {
        noc.read(x.page(i), &mut y[i]);
    }
}

fn main() {}
