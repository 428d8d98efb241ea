use tt_kernel::prelude::*;

#[reader]
fn read(n: u32) {
    let _halved: Option<u32> = Some(n / 2);
}
