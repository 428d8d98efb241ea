use tt_kernel::prelude::*;

#[device]
pub fn pages<P: Page>(w: &Front<[P]>) -> u32 {
    w.len()
}
