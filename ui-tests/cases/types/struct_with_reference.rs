//! TT0107: an argument that holds a reference.

use tt_kernel::prelude::*;

#[device]
pub struct Step<'a> {
    pub size: &'a u32,
}

#[reader]
pub fn read(step: Step<'_>) {
    dprint!("{}", step.size);
}

fn main() {}
