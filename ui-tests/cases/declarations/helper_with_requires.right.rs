use tt_kernel::prelude::*;

#[device]
pub fn show(n: u32) {
    assert!(n > 0);
    dprint!("{n}");
}
