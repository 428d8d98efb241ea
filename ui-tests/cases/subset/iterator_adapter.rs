//! TT0101: an iterator adapter.

use tt_kernel::prelude::*;

#[reader]
fn read(n: u32) {
    for i in (0..n).skip(1) {
        dprint!("{i}");
    }
}

fn main() {}
