//! TT0101: `async`.

use tt_kernel::prelude::*;

#[reader]
fn read(n: u32) {
    let _later = async { n };
    dprint!("{n}");
}

fn main() {}
