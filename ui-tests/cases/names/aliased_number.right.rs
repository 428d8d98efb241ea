use tt_kernel::prelude::*;

type Count = u64;

#[reader]
pub fn show(n: u64) {
    dprint!("{}", n as Count);
}
