//! TT0201: a helper drops a value that may be a window.

use tt_kernel::prelude::*;

#[device]
pub fn first<T>(a: T, _b: T) -> T {
    a
}

fn main() {}
