//! TT0102: `#[program]` is on a function.

#[tt_kernel::program]
pub fn read() {}

fn main() {}
