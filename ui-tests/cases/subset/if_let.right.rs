use tt_kernel::prelude::*;

#[reader]
fn read(n: u32) {
    if (1..=4).contains(&n) {
        dprint!("small");
    }
}
