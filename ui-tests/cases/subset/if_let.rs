//! TT0101: `if let`.

use tt_kernel::prelude::*;

#[reader]
fn read(n: u32) {
    if let 1..=4 = n {
        dprint!("small");
    }
}

fn main() {}
