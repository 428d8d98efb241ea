use tt_kernel::prelude::*;

#[device]
fn double(n: u32) -> u32 {
    2 * n
}

#[reader]
pub fn read(n: u32) {
    let next = |n| double(n) + 1;
    dprint!("{}", next(n));
}
