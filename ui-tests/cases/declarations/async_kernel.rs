//! TT0102: a kernel is `async`.

use tt_kernel::prelude::*;

#[reader]
async fn read(n: u32) {
    dprint!("{n}");
}

fn main() {}
