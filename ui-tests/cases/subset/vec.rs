//! TT0101: `vec!`.

use tt_kernel::prelude::*;

#[reader]
fn read(n: u32) {
    let sizes = vec![n, 2];
    dprint!("{sizes:?}");
}

fn main() {}
