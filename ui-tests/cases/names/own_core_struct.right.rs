use tt_kernel::prelude::*;

pub struct Place {
    pub x: u32,
    pub y: u32,
}

#[reader]
pub fn show(n: u32) {
    let core = Core { x: n, y: 0 };
    dprint!("{}", core.x);
}
