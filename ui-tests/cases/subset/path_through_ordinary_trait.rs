//! TT0102: a kernel names a trait that lacks `#[device]`.

use tt_kernel::prelude::*;

pub trait Count {
    fn count() -> u32;
}

impl Count for Core {
    fn count() -> u32 {
        1
    }
}

#[reader]
pub fn read() {
    dprint!("{}", <Core as Count>::count());
}

fn main() {}
