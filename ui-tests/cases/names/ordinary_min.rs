//! TT0101: an ordinary function is called `min`.

use tt_kernel::prelude::*;

#[must_use]
pub fn min(n: u32, limit: u32) -> u32 {
    if limit == 0 { n } else { n.min(limit) }
}

#[reader]
pub fn show(n: u32, limit: u32) {
    dprint!("{}", min(n, limit));
}

fn main() {}
