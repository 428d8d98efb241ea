//! TT0102: a helper is called `drop`.

use tt_kernel::prelude::*;

#[device]
pub fn drop(n: u32) {
    dprint!("{n}");
}

fn main() {}
