//! TT0101: `Core` is an alias of another type.

use tt_kernel::prelude::*;

type Core = ChipCoord;

#[reader]
pub fn show(n: u32) {
    dprint!("{}", Core::new(n, 0));
}

fn main() {}
