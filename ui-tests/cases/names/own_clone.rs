//! TT0101: a method that hides the derived `clone`.

use tt_kernel::prelude::*;

#[device]
#[derive(Clone)]
pub struct Counter(pub u32);

impl Counter {
    #[must_use]
    pub fn clone(&self) -> Self {
        Self(self.0 + 1)
    }
}

fn main() {}
