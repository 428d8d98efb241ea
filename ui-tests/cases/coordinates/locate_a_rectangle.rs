//! TT0109: `locate` is given a rectangle.

use tt_kernel::prelude::*;

#[reader]
fn read(noc: Noc0, ready: Semaphore, row: Cores) {
    let row = noc.locate(row);
    ready.wait_min(1);
    let _ = row;
}

fn main() {}
