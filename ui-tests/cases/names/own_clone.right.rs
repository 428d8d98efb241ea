use tt_kernel::prelude::*;

#[device]
#[derive(Clone)]
pub struct Counter(pub u32);

impl Counter {
    #[must_use]
    pub fn next(&self) -> Self {
        Self(self.0 + 1)
    }
}
