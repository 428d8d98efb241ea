//! TT0101: `u32` is an alias of another type.

use tt_kernel::prelude::*;

#[allow(non_camel_case_types)]
type u32 = u8;

#[reader]
pub fn show(n: u64) {
    dprint!("{}", n as u32);
}

fn main() {}
