//! TT0102: a kernel has an option that does not exist.

use tt_kernel::prelude::*;

#[reader(on = core.x == 0)]
fn read(n: u32) {
    dprint!("{n}");
}

fn main() {}
