//! TT0109: a semaphore multicast names logical cores.

use tt_kernel::prelude::*;

#[reader]
fn read(noc: Noc0, ready: Semaphore) {
    noc.multicast_set(ready, Cores::grid(4, 4), 1);
    noc.write_barrier();
}

fn main() {}
