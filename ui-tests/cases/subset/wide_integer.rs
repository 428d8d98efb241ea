//! TT0101: a 128-bit integer.

use tt_kernel::prelude::*;

#[reader]
fn read(n: u32) {
    let m = 1_u128 << n;
    dprint!("{m}");
}

fn main() {}
