//! TT0204: an increment is waited for as if it were a write.

use tt_kernel::prelude::*;

#[reader]
fn read(noc: Noc0, ready: Semaphore, peer: Core) {
    noc.increment(ready, noc.locate(peer), 1);
    noc.write_barrier();
}

fn main() {}
