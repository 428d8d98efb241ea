//! TT0102: a kernel is `const`.

use tt_kernel::prelude::*;

#[reader]
const fn read(n: u32) {
    dprint!("{n}");
}

fn main() {}
