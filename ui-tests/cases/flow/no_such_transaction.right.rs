use tt_kernel::prelude::*;

#[reader]
fn read(noc: Noc0) {
    noc.transaction(15).read_barrier();
}
