use tt_kernel::prelude::*;

#[reader]
fn read(n: u32) {
    let m = &n;
    dprint!("{m:?}");
}
