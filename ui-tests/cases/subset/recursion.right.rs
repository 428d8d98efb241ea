use tt_kernel::prelude::*;

#[device]
pub fn halve(n: u32) -> u32 {
    if n > 1 { n / 2 } else { n }
}
