use tt_kernel::prelude::*;

#[reader]
fn read(noc: Noc0, ready: Semaphore, row: Cores) {
    let row = noc.cover(row);
    ready.wait_min(1);
    let _ = row;
}
