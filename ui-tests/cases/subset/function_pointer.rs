//! TT0101: a call through an expression.

use tt_kernel::prelude::*;

#[reader]
fn read(n: u32) {
    let m = (u32::min)(n, 4);
    dprint!("{m}");
}

fn main() {}
