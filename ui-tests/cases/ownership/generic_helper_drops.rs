//! TT0201: a generic helper drops a window.

use tt_kernel::prelude::*;

#[device]
pub fn first<T>(a: T, _b: T) -> T {
    a
}

#[writer]
pub fn write(mut a: Consumer<Bf16>, mut b: Consumer<Bf16>) {
    first(a.wait(1), b.wait(1)).pop();
}

fn main() {}
