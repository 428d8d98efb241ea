use tt_kernel::prelude::*;

#[writer]
fn meet(ready: Semaphore) {
    ready.wait_min(1);
}
