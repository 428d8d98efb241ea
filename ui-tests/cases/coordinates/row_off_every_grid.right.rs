use tt_kernel::prelude::*;

#[reader]
fn read(noc: Noc0, ready: Semaphore) {
    let last = Core { x: noc.here().x, y: 9 };
    noc.increment(ready, noc.locate(last), 1);
    noc.atomic_barrier();
}
