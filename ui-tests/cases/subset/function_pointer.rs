//! TT0101: a function pointer.

use tt_kernel::prelude::*;

#[device]
pub fn first(step: fn(u32) -> u32) -> u32 {
    step(0)
}

fn main() {}
