use tt_kernel::prelude::*;

pub trait Limit: Copy {
    #[must_use]
    fn min(self, limit: Self) -> Self;
}

#[device]
pub fn least<T: Ord + Copy>(a: T, b: T) -> T {
    a.min(b)
}
