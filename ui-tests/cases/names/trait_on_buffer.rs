//! TT0101: a trait's method takes a buffer by value.

use tt_kernel::prelude::*;

pub trait Room {
    fn depth(self) -> u32;
}

impl<P: Page> Room for Producer<P> {
    fn depth(self) -> u32 {
        1
    }
}

#[reader]
pub fn show(tiles: Producer<Bf16>) {
    dprint!("{}", tiles.depth());
}

fn main() {}
