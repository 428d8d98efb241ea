use tt_kernel::prelude::*;

#[reader]
fn read(noc: Noc0, ready: Semaphore) {
    noc.multicast_set(ready, noc.cover(Cores::grid(4, 4)), 1);
    noc.write_barrier();
}
