//! TT0110: an input is written.

use tt_kernel::prelude::*;

#[writer]
fn write(noc: Noc1, y: Input<Bf16>, mut a: Consumer<Bf16>) {
    let w = a.wait(1);
    noc.write(&w[0], y.page(0));
    noc.write_barrier();
    w.pop();
}

fn main() {}
