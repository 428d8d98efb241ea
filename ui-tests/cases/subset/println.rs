//! TT0101: `println!`.

use tt_kernel::prelude::*;

#[reader]
fn read(n: u32) {
    println!("{n}");
}

fn main() {}
