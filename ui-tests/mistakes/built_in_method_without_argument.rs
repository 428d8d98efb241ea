use tt_kernel::prelude::*;

#[reader]
pub fn read(n: u32) {
    dprint!("{}", n.min());
}

fn main() {}
