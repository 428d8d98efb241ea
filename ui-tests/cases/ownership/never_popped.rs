//! TT0201: a waited window is never popped.

use tt_kernel::prelude::*;

#[writer]
fn write(noc: Noc1, y: Output<Bf16>, mut a: Consumer<Bf16>, work: Span) {
    for tile in work {
        let w = a.wait(1);
        noc.write(&w[0], y.page(tile));
        noc.write_barrier();
    }
}

fn main() {}
