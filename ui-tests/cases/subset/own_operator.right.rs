use tt_kernel::prelude::*;

#[device]
pub struct Size(u32);

#[device]
impl Size {
    fn negated(self) -> u32 {
        !self.0
    }
}

#[reader]
fn read(size: Size) {
    dprint!("{}", size.negated());
}
