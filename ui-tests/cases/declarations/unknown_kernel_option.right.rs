use tt_kernel::prelude::*;

#[reader(when = core.x == 0)]
fn read(n: u32) {
    dprint!("{n}");
}
