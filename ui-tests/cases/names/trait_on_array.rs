//! TT0101: a trait's method comes before that of a slice.

use tt_kernel::prelude::*;

pub trait Used {
    fn len(&self) -> usize;
}

impl Used for [u32; 4] {
    fn len(&self) -> usize {
        2
    }
}

#[reader]
pub fn show(sizes: [u32; 4]) {
    dprint!("{}", sizes.len());
}

fn main() {}
