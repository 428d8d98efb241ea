//! TT0101: a trait gives integers a method of floats.

use tt_kernel::prelude::*;

pub trait Root {
    fn sqrt(self) -> u32;
}

impl Root for u32 {
    fn sqrt(self) -> u32 {
        self.isqrt()
    }
}

#[reader]
pub fn show(n: u32) {
    dprint!("{}", n.sqrt());
}

fn main() {}
