use tt_kernel::prelude::*;

const LAST: u32 = 7;

#[reader]
pub fn show(n: u32) {
    match n {
        0 => dprint!("first"),
        LAST => dprint!("done"),
        _ => {}
    }
}
