use tt_kernel::prelude::*;

#[device]
pub trait Second {
    fn second(&self) -> u32;
}

#[device]
impl Second for [u32] {
    fn second(&self) -> u32 {
        self[1]
    }
}

#[reader]
pub fn read(items: [u32; 2]) {
    dprint!("{}", items[..].second());
}
