use tt_kernel::prelude::*;

#[device]
pub fn first(step: impl Fn(u32) -> u32) -> u32 {
    step(0)
}
