//! TT0101: a raw pointer.

use tt_kernel::prelude::*;

#[reader]
fn read(n: u32) {
    let m = &raw const n;
    dprint!("{m:?}");
}

fn main() {}
