//! TT0101: `impl Trait` in a helper.

use tt_kernel::prelude::*;

#[device]
pub fn pages(w: &Front<[impl Page]>) -> u32 {
    w.len()
}

fn main() {}
