//! TT0101: a `const` block.

use tt_kernel::prelude::*;

#[reader]
fn read(n: u32) {
    let m = n + const { 2 * 16 };
    dprint!("{m}");
}

fn main() {}
