//! TT0101: a string.

use tt_kernel::prelude::*;

#[reader]
fn read(n: u32) {
    let _name = "tiles";
    dprint!("tiles: {n}");
}

fn main() {}
