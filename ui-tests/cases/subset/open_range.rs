//! TT0101: a `for` loop with no end.

use tt_kernel::prelude::*;

#[reader]
fn read(n: u32) {
    for i in 0.. {
        assert!(i < n);
    }
}

fn main() {}
