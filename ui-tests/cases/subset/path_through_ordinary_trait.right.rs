use tt_kernel::prelude::*;

#[device]
pub trait Count {
    fn count() -> u32;
}

#[device]
impl Count for Core {
    fn count() -> u32 {
        1
    }
}

#[reader]
pub fn read() {
    dprint!("{}", <Core as Count>::count());
}
