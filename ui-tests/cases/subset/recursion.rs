//! TT0101: a recursive helper.

use tt_kernel::prelude::*;

#[device]
pub fn halve(n: u32) -> u32 {
    if n > 1 { halve(n / 2) } else { n }
}

fn main() {}
