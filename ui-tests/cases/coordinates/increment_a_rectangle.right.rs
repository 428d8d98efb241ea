use tt_kernel::prelude::*;

#[reader]
fn read(noc: Noc0, ready: Semaphore) {
    noc.increment(ready, noc.locate(Core::new(1, 1)), 1);
    noc.atomic_barrier();
}
