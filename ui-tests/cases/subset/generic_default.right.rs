use tt_kernel::prelude::*;

#[device]
pub trait Visit {
    fn each(&self, visit: impl Fn(u32)) {
        visit(0);
    }
}

#[device]
impl Visit for Option<u32> {}
