use tt_kernel::prelude::*;

#[device]
pub trait Count {
    fn count(&self) -> u32;
}

#[device]
pub struct One;

#[device]
impl Count for One {
    fn count(&self) -> u32 {
        1
    }
}

#[reader]
pub fn read() {
    dprint!("{} {}", One.count(), One::count(&One));
}
