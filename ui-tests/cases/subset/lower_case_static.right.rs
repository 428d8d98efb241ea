use tt_kernel::prelude::*;

const LIMIT: u32 = 4;

#[reader]
fn read(n: u32) {
    dprint!("{}", n + LIMIT);
}
