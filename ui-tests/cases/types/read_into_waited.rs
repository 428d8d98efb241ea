//! TT0103: a read fills pages that belong to the consumer.

use tt_kernel::prelude::*;

#[reader]
fn read(noc: Noc0, x: Input<Bf16>, mut a: Consumer<Bf16>) {
    let mut w = a.wait(1);
    noc.read(x.page(0), &mut w[0]);
    noc.read_barrier();
    w.pop();
}

fn main() {}
