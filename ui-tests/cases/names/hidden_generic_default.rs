//! TT0101: an ordinary method hides a generic default.

use tt_kernel::prelude::*;

#[device]
pub trait Visit {
    fn each(&self, visit: impl Fn(u32)) {
        visit(0);
    }
}

#[device]
pub struct Once;

#[device]
impl Visit for Once {}

impl Once {
    pub fn each(&self) {}
}

fn main() {}
