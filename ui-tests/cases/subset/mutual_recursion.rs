//! TT0101: two helpers that call each other.

use tt_kernel::prelude::*;

#[device]
fn is_even(n: u32) -> bool {
    n == 0 || is_odd(n - 1)
}

#[device]
fn is_odd(n: u32) -> bool {
    n != 0 && is_even(n - 1)
}

#[reader]
pub fn read(n: u32) {
    dprint!("{}", is_even(n));
}

fn main() {}
