//! TT0205: a transaction id is too large.

use tt_kernel::prelude::*;

#[reader]
fn read(noc: Noc0) {
    noc.transaction(16).read_barrier();
}

fn main() {}
