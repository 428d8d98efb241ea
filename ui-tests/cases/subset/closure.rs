//! TT0101: a closure.

use tt_kernel::prelude::*;

#[reader]
fn read(n: u32) {
    let _double = |v: u32| 2 * v;
    dprint!("{}", 2 * n);
}

fn main() {}
