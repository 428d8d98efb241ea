//! TT0109: `cover` is given one core.

use tt_kernel::prelude::*;

#[reader]
fn read(noc: Noc0, ready: Semaphore, peer: Core) {
    let cores = noc.cover(peer);
    ready.wait_eq(cores.others());
}

fn main() {}
