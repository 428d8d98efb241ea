//! TT0101: a trait's method takes a tensor by value.

use tt_kernel::prelude::*;

pub trait Count {
    fn pages(self) -> u32;
}

impl Count for Input<Bf16> {
    fn pages(self) -> u32 {
        1
    }
}

#[reader]
pub fn show(x: Input<Bf16>) {
    dprint!("{}", x.pages());
}

fn main() {}
