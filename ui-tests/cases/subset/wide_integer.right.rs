use tt_kernel::prelude::*;

#[reader]
fn read(n: u32) {
    let m = 1_u64 << n;
    dprint!("{m}");
}
