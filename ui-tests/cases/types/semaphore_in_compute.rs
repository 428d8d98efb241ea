//! TT0107: a compute kernel takes a semaphore.

use tt_kernel::prelude::*;

#[compute]
fn meet(ready: Semaphore) {
    ready.wait_min(1);
}

fn main() {}
