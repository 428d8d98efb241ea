//! TT0207: one coordinate is constant, and past the largest chip.

use tt_kernel::prelude::*;

#[reader]
fn read(noc: Noc0, ready: Semaphore) {
    let last = Core { x: noc.here().x, y: 10 };
    noc.increment(ready, noc.locate(last), 1);
    noc.atomic_barrier();
}

fn main() {}
