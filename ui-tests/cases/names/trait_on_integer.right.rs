use tt_kernel::prelude::*;

pub trait Root {
    fn sqrt(self) -> u32;
}

impl Root for u32 {
    fn sqrt(self) -> u32 {
        self.isqrt()
    }
}

#[reader]
pub fn show(n: u16) {
    dprint!("{}", f32::from(n).sqrt());
}
