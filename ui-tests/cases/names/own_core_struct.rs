//! TT0101: a struct of the user's is called `Core`.

use tt_kernel::prelude::*;

pub struct Core {
    pub x: u32,
    pub y: u32,
}

#[reader]
pub fn show(n: u32) {
    let core = Core { x: n, y: 0 };
    dprint!("{}", core.x);
}

fn main() {}
