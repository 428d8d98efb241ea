//! TT0109: this core is addressed without `locate`.

use tt_kernel::prelude::*;

#[reader]
fn read(noc: Noc0, ready: Semaphore) {
    noc.set(ready, noc.here(), 1);
    noc.write_barrier();
}

fn main() {}
