//! TT0102: a generic default, which an inherent method could hide unseen.

use tt_kernel::prelude::*;

#[device]
pub trait Visit {
    fn each(&self, visit: impl Fn(u32)) {
        visit(0);
    }
}

fn main() {}
