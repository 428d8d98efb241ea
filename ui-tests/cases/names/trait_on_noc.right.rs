use tt_kernel::prelude::*;

pub trait Settle {
    fn settle(self);
}

impl Settle for Noc0 {
    fn settle(self) {
        self.read_barrier();
    }
}

#[reader]
pub fn wait(noc: Noc0) {
    noc.read_barrier();
}
