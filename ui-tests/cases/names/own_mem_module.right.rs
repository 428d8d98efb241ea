use tt_kernel::prelude::*;

pub mod memory {
    pub fn swap(_: &mut u32, _: &mut u32) {}
}

#[reader]
pub fn show(mut a: u32, mut b: u32) {
    mem::swap(&mut a, &mut b);
    dprint!("{a} {b}");
}
