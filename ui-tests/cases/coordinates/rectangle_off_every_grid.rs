//! TT0207: a rectangle is wider than the largest chip.

use tt_kernel::prelude::*;

#[reader]
fn read(noc: Noc0, ready: Semaphore) {
    let row = noc.cover(Cores::row(noc.here().y, 0..16));
    ready.wait_eq(row.others());
}

fn main() {}
