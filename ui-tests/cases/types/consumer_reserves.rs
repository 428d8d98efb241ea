//! TT0103: a consumer reserves.

use tt_kernel::prelude::*;

#[writer]
fn write(mut a: Consumer<Bf16>) {
    a.reserve(1).push();
}

fn main() {}
