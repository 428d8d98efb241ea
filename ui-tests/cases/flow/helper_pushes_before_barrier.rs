//! TT0202: a helper pushes the window that it was given too early.

use tt_kernel::prelude::*;

#[device]
pub fn load(noc: Noc0, x: Input<Bf16>, mut w: Reserved<'_, Bf16>) {
    noc.read(x.page(0), &mut w[0]);
    w.push();
}

fn main() {}
