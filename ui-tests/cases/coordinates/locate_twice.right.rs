use tt_kernel::prelude::*;

#[reader]
fn read(noc: Noc0, ready: Semaphore) {
    let peer = noc.locate(Core::new(1, 0));
    noc.increment(ready, peer, 1);
    noc.atomic_barrier();
}
