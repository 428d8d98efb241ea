//! TT0203: a staging page is refilled while the last round is still sending it.

use tt_kernel::prelude::*;

#[reader]
fn read(noc: Noc0, x: Input<Bf16>, y: Output<Bf16>, work: Span, mut stage: Scratch<Bf16>) {
    for tile in work {
        noc.read(x.page(tile), &mut stage[0]);
        noc.read_barrier();
        noc.write(&stage[0], y.page(tile));
    }
    noc.write_barrier();
}

fn main() {}
