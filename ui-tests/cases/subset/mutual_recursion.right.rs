use tt_kernel::prelude::*;

#[device]
fn is_even(n: u32) -> bool {
    n == 0 || is_odd(n - 1)
}

#[device]
fn is_odd(n: u32) -> bool {
    n & 1 == 1
}

#[reader]
pub fn read(n: u32) {
    dprint!("{}", is_even(n));
}
