use tt_kernel::prelude::*;

mod limits {
    pub const MAX: u32 = 7;
}

#[reader]
pub fn show() {
    dprint!("{}", limits::MAX);
}
