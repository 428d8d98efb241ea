//! TT0109: a pair of numbers is used as a NoC address.

use tt_kernel::prelude::*;

#[reader]
fn read(noc: Noc0, ready: Semaphore) {
    noc.increment(ready, (1, 0), 1);
    noc.atomic_barrier();
}

fn main() {}
