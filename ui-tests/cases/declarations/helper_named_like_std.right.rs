use tt_kernel::prelude::*;

#[device]
pub fn show(n: u32) {
    dprint!("{n}");
}
