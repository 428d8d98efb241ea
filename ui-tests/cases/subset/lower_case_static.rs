//! TT0101: a `static`.

use tt_kernel::prelude::*;

#[allow(non_upper_case_globals)]
static limit: u32 = 4;

#[reader]
fn read(n: u32) {
    dprint!("{}", n + limit);
}

fn main() {}
