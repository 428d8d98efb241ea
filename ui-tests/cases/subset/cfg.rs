//! TT0101: `#[cfg]` in a body.

use tt_kernel::prelude::*;

#[reader]
fn read(n: u32) {
    #[cfg(all())]
    dprint!("{n}");
}

fn main() {}
