use tt_kernel::prelude::*;

type Count = u8;

#[reader]
pub fn show(n: u64) {
    dprint!("{}", (n % 256) as Count);
}
