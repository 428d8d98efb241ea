use tt_kernel::prelude::*;

#[reader]
fn read(n: u32) {
    let m: u64 = u64::from(n);
    dprint!("{m}");
}
