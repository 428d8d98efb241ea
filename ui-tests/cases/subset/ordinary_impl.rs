//! TT0101: an `impl` of a `#[device]` trait that lacks the mark.

use tt_kernel::prelude::*;

#[device]
pub trait Count {
    fn count(&self) -> u32;
}

impl Count for Core {
    fn count(&self) -> u32 {
        self.x
    }
}

#[reader]
fn read(peer: Core) {
    dprint!("{}", peer.count());
}

fn main() {}
