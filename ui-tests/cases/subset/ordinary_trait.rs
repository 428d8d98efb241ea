//! TT0102: a trait that lacks `#[device]`.

use tt_kernel::prelude::*;

pub trait Count {
    fn count(&self) -> u32;
}

#[device]
impl Count for Core {
    fn count(&self) -> u32 {
        self.x
    }
}

#[must_use]
pub fn on_the_host(peer: Core) -> u32 {
    peer.count()
}

fn main() {}
