//! TT0207: a translated coordinate is given as a logical one.

use tt_kernel::prelude::*;

#[reader]
fn read(noc: Noc0, ready: Semaphore) {
    noc.increment(ready, noc.locate(Core::new(18, 18)), 1);
    noc.atomic_barrier();
}

fn main() {}
