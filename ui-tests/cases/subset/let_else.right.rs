use tt_kernel::prelude::*;

#[reader]
fn read(n: u32) {
    if n != 1 {
        return;
    }
    dprint!("one");
}
