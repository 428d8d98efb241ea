//! TT0104: a page is used after its pop.

use tt_kernel::prelude::*;

#[writer]
fn write(noc: Noc1, y: Output<Bf16>, mut a: Consumer<Bf16>) {
    let w = a.wait(1);
    w.pop();
    noc.write(&w[0], y.page(0));
    noc.write_barrier();
}

fn main() {}
