//! TT0201: a window is indexed and never named.

use tt_kernel::prelude::*;

#[writer]
fn write(noc: Noc1, y: Output<Bf16>, mut a: Consumer<Bf16>) {
    noc.write(&a.wait(1)[0], y.page(0));
    noc.write_barrier();
}

fn main() {}
