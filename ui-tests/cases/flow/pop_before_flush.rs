//! TT0203: a page is popped while it is being sent.

use tt_kernel::prelude::*;

#[writer]
fn write(noc: Noc1, y: Output<Bf16>, mut a: Consumer<Bf16>, work: Span) {
    for tile in work {
        let w = a.wait(1);
        noc.write(&w[0], y.page(tile));
        w.pop();
    }
    noc.write_barrier();
}

fn main() {}
