use tt_kernel::prelude::*;

#[reader]
fn read(noc0: Noc0, noc1: Noc1, ready: Semaphore) {
    let peer = noc1.locate(noc0.here());
    noc1.increment(ready, peer, 1);
    noc1.atomic_barrier();
}
