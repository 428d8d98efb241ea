//! TT0101: `unsafe`.

use tt_kernel::prelude::*;

#[reader]
fn read(n: u32) {
    let m = unsafe { n.unchecked_add(1) };
    dprint!("{m}");
}

fn main() {}
