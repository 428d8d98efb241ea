use tt_kernel::prelude::*;

#[device]
pub trait Visit {
    fn each(&self, visit: impl Fn(u32));
}
