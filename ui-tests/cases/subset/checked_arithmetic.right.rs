use tt_kernel::prelude::*;

#[reader]
fn read(n: u32) {
    let m = n.saturating_sub(1);
    dprint!("{m}");
}
