use tt_kernel::prelude::*;

pub trait Used {
    fn used(&self) -> usize;
}

impl Used for [u32; 4] {
    fn used(&self) -> usize {
        2
    }
}

#[reader]
pub fn show(sizes: [u32; 4]) {
    dprint!("{}", sizes.len());
}
