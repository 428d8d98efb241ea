//! TT0109: an address is translated twice.

use tt_kernel::prelude::*;

#[reader]
fn read(noc: Noc0, ready: Semaphore) {
    let peer = noc.locate(Core::new(1, 0));
    noc.increment(ready, noc.locate(peer), 1);
    noc.atomic_barrier();
}

fn main() {}
