//! TT0102: a kernel returns a value.

use tt_kernel::prelude::*;

#[reader]
fn read(n: u32) -> u32 {
    n
}

fn main() {}
