use tt_kernel::prelude::*;

#[reader]
fn read(noc: Noc0, ready: Semaphore, peer: Core) {
    let cores = noc.cover(Cores::from(peer));
    ready.wait_eq(cores.others());
}
