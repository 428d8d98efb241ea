use tt_kernel::prelude::*;

#[reader]
fn read(noc: Noc0, ready: Semaphore) {
    noc.set(ready, noc.locate(noc.here()), 1);
    noc.write_barrier();
}
