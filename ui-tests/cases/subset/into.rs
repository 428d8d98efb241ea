//! TT0101: `into`.

use tt_kernel::prelude::*;

#[reader]
fn read(n: u32) {
    let m: u64 = n.into();
    dprint!("{m}");
}

fn main() {}
