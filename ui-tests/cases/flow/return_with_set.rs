//! TT0204: an early `return` skips the barrier.

use tt_kernel::prelude::*;

#[reader]
fn read(noc: Noc0, ready: Semaphore, peer: Core, last: bool) {
    noc.set(ready, noc.locate(peer), 1);
    if last {
        return;
    }
    ready.wait_eq(1);
    noc.write_barrier();
}

fn main() {}
