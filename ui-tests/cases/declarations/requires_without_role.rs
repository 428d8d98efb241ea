//! TT0102: a requirement is on an ordinary function.

use tt_kernel::prelude::*;

#[requires(n > 0)]
pub fn read(n: u32) {
    dprint!("{n}");
}

fn main() {}
