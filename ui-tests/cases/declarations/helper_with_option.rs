//! TT0102: a helper has an option.

use tt_kernel::prelude::*;

#[device(inline)]
pub fn show(n: u32) {
    dprint!("{n}");
}

fn main() {}
