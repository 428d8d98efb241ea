//! TT0201: a helper takes a window and does not close it.

use tt_kernel::prelude::*;

#[device]
pub fn store(noc: Noc1, y: Output<Bf16>, w: Waited<'_, Bf16>) {
    noc.write(&w[0], y.page(0));
    noc.write_barrier();
}

fn main() {}
