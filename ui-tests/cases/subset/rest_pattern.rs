//! TT0101: `..` before the end of a tuple's pattern.

use tt_kernel::prelude::*;

#[reader]
fn read(size: (u32, u32, u32)) {
    let (.., m) = size;
    dprint!("{m}");
}

fn main() {}
