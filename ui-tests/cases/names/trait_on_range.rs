//! TT0101: a trait's method takes a range by value.

use tt_kernel::prelude::*;

pub trait Within {
    fn contains(self, item: &u32) -> bool;
}

impl Within for std::ops::Range<u32> {
    fn contains(self, item: &u32) -> bool {
        self.start <= *item && *item <= self.end
    }
}

#[reader]
pub fn show(n: u32) {
    dprint!("{}", (2..n).contains(&4));
}

fn main() {}
