//! TT0101: an array that a core has no room for.

use tt_kernel::prelude::*;

#[reader]
fn read(n: u32) {
    let table = [n; 4096];
    dprint!("{}", table[0]);
}

fn main() {}
