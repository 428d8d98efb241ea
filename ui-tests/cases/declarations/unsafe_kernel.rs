//! TT0102: a kernel is `unsafe`.

use tt_kernel::prelude::*;

#[reader]
unsafe fn read(n: u32) {
    dprint!("{n}");
}

fn main() {}
