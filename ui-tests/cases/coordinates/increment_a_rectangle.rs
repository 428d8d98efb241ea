//! TT0109: an increment goes to a multicast address.

use tt_kernel::prelude::*;

#[reader]
fn read(noc: Noc0, ready: Semaphore) {
    noc.increment(ready, noc.cover(Cores::grid(2, 2)), 1);
    noc.atomic_barrier();
}

fn main() {}
