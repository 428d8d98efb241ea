use tt_kernel::prelude::*;

#[reader]
fn read(n: u32) {
    dprint!("{n}");
}
