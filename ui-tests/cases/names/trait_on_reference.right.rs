use tt_kernel::prelude::*;

pub trait Twice {
    fn pow(&self, n: u32) -> u32;
}

impl Twice for u32 {
    fn pow(&self, n: u32) -> u32 {
        self * n
    }
}

#[device]
pub fn show(n: u32) {
    dprint!("{}", n.pow(2));
}
