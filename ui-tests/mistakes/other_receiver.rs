use tt_kernel::prelude::*;

#[device]
pub trait Count {
    fn count(&self) -> u32;
}

#[device]
impl Count for Core {
    fn count(&mut self) -> u32 {
        self.x
    }
}

fn main() {}
