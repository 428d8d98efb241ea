use tt_kernel::prelude::*;

#[reader]
fn read(n: u32) {
    let size = (n, 1);
    dprint!("{}", size.0);
}
