//! TT0101: `dyn`.

use tt_kernel::prelude::*;

#[device]
pub fn first(step: &dyn Fn(u32) -> u32) -> u32 {
    step(0)
}

fn main() {}
