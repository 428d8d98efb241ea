//! TT0101: an expression that is nested too deep.

use tt_kernel::prelude::*;

#[reader]
fn read(n: u32) {
    let m = !!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!n;
    dprint!("{m}");
}

fn main() {}
