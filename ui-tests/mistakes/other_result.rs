use tt_kernel::prelude::*;

#[device]
pub trait Count {
    fn count(&self) -> u32;
}

#[device]
impl Count for Core {
    fn count(&self) -> u64 {
        1
    }
}

fn main() {}
