use tt_kernel::prelude::*;

pub trait Within {
    fn reaches(self, item: &u32) -> bool;
}

impl Within for std::ops::Range<u32> {
    fn reaches(self, item: &u32) -> bool {
        self.start <= *item && *item <= self.end
    }
}

#[reader]
pub fn show(n: u32) {
    dprint!("{}", (2..n).contains(&4));
}
