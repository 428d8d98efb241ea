//! TT0101: a helper that returns `impl Trait`.

use tt_kernel::prelude::*;

#[device]
#[must_use]
pub fn scaled(by: u32) -> impl Fn(u32) -> u32 {
    move |n| n * by
}

fn main() {}
