use tt_kernel::prelude::*;
use core::cmp::min;

#[reader]
pub fn show(n: u32) {
    dprint!("{}", min(n, 4));
}
