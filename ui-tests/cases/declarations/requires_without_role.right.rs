use tt_kernel::prelude::*;

#[requires(n > 0)]
#[reader]
pub fn read(n: u32) {
    dprint!("{n}");
}
