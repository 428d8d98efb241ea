//! TT0101: `let .. else`.

use tt_kernel::prelude::*;

#[reader]
fn read(n: u32) {
    let 1 = n else { return };
    dprint!("one");
}

fn main() {}
