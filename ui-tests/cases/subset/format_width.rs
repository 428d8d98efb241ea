//! TT0101: a format with a width.

use tt_kernel::prelude::*;

#[reader]
fn read(n: u32) {
    dprint!("{n:>8}");
}

fn main() {}
