//! TT0101: a closure that calls a helper, as a function pointer.

use tt_kernel::prelude::*;

#[device]
fn double(n: u32) -> u32 {
    2 * n
}

#[reader]
pub fn read(n: u32) {
    let next: fn(u32) -> u32 = |n| double(n) + 1;
    dprint!("{}", next(n));
}

fn main() {}
