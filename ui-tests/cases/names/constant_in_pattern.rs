//! TT0101: a pattern names a lower-case constant.

use tt_kernel::prelude::*;

#[allow(non_upper_case_globals)]
const last: u32 = 7;

#[reader]
pub fn show(n: u32) {
    match n {
        0 => dprint!("first"),
        last => dprint!("done"),
        _ => {}
    }
}

fn main() {}
