use tt_kernel::prelude::*;

#[reader]
fn read(noc0: Noc0, noc1: Noc1, ready: Semaphore) {
    let row = noc1.cover(Cores::row(noc0.here().y, 0..4));
    noc1.multicast_set(ready, row, 1);
    noc1.write_barrier();
}
