use tt_kernel::prelude::*;

#[reader]
pub fn show(n: u32) {
    dprint!("{}", ChipCoord::new(n, 0));
}
