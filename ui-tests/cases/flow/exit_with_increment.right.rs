use tt_kernel::prelude::*;

#[reader]
fn read(noc: Noc0, ready: Semaphore, peer: Core) {
    noc.increment(ready, noc.locate(peer), 1);
    noc.atomic_barrier();
}
