//! TT0101: a method that returns an `Option`.

use tt_kernel::prelude::*;

#[reader]
fn read(n: u32) {
    let m = n.checked_sub(1).unwrap_or(0);
    dprint!("{m}");
}

fn main() {}
