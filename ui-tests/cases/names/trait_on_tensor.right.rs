use tt_kernel::prelude::*;

pub trait Count {
    fn count(self) -> u32;
}

impl Count for Input<Bf16> {
    fn count(self) -> u32 {
        1
    }
}

#[reader]
pub fn show(x: Input<Bf16>) {
    dprint!("{}", x.pages());
}
