//! TT0101: `..` in a pattern.

use tt_kernel::prelude::*;

#[reader]
fn read(size: (u32, u32, u32)) {
    let (m, ..) = size;
    dprint!("{m}");
}

fn main() {}
