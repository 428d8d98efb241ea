//! TT0102: a helper is called `min`.

use tt_kernel::prelude::*;

#[device]
pub fn min(n: u32) {
    dprint!("{n}");
}

fn main() {}
