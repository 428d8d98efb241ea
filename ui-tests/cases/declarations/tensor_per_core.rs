//! TT0102: a tensor differs from core to core.

use tt_kernel::prelude::*;

#[reader]
fn read(#[per_core] x: Input<Bf16>) {
    dprint!("{}", x.pages());
}

fn main() {}
