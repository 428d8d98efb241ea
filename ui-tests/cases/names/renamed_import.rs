//! TT0101: `max` is imported as `min`, out of the sight of the macro.

use tt_kernel::prelude::*;
use core::cmp::max as min;

#[reader]
pub fn show(n: u32) {
    dprint!("{}", min(n, 4));
}

fn main() {}
