//! TT0101: a call of an ordinary function.

use tt_kernel::prelude::*;

fn double(n: u32) -> u32 {
    2 * n
}

#[reader]
fn read(n: u32) {
    dprint!("{}", double(n));
}

fn main() {}
