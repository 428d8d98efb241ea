use tt_kernel::prelude::*;

#[reader]
fn read(n: u32) {
    let sizes = [n, 2];
    dprint!("{sizes:?}");
}
