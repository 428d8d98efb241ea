//! TT0101: a function inside a kernel.

use tt_kernel::prelude::*;

#[reader]
fn read(n: u32) {
    fn _unused() {}
    dprint!("{n}");
}

fn main() {}
