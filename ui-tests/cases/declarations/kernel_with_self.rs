//! TT0102: a kernel takes `self`.

use tt_kernel::prelude::*;

#[reader]
fn read(self, n: u32) {
    dprint!("{n}");
}

fn main() {}
