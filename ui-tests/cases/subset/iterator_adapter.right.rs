use tt_kernel::prelude::*;

#[reader]
fn read(n: u32) {
    for i in 1..n {
        dprint!("{i}");
    }
}
