//! TT0102: a parameter has no name.

use tt_kernel::prelude::*;

#[reader]
fn read((n, _): (u32, u32)) {
    dprint!("{n}");
}

fn main() {}
