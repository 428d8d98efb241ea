use tt_kernel::prelude::*;

#[reader]
fn read(n: u32) {
    let m = u32::min(n, 4);
    dprint!("{m}");
}
