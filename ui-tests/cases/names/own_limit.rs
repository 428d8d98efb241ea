//! TT0101: `usize::MAX` is a constant of the user's.

use tt_kernel::prelude::*;

mod usize {
    pub const MAX: u32 = 7;
}

#[reader]
pub fn show() {
    dprint!("{}", usize::MAX);
}

fn main() {}
