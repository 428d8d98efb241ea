//! TT0101: a slice of an array.

use tt_kernel::prelude::*;

#[reader]
fn read(sizes: [u32; 2]) {
    dprint!("{:?}", &sizes[1..]);
}

fn main() {}
