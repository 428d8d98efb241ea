use tt_kernel::prelude::*;

#[reader]
fn read(n: u32) {
    let m = n + 2 * 16;
    dprint!("{m}");
}
