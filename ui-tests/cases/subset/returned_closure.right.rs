use tt_kernel::prelude::*;

#[device]
#[must_use]
pub fn scaled(by: u32, n: u32) -> u32 {
    n * by
}
