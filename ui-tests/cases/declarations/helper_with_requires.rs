//! TT0102: a helper has a requirement.

use tt_kernel::prelude::*;

#[device]
#[requires(n > 0)]
pub fn show(n: u32) {
    dprint!("{n}");
}

fn main() {}
