use tt_kernel::prelude::*;

#[device]
fn double(n: u32) -> u32 {
    2 * n
}

#[reader]
fn read(n: u32) {
    dprint!("{}", double(n));
}
