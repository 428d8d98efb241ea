//! TT0101: a bound of the user's supplies `min`.

use tt_kernel::prelude::*;

pub trait Limit: Copy {
    #[must_use]
    fn min(self, limit: Self) -> Self;
}

#[device]
pub fn least<T: Limit + Copy>(a: T, b: T) -> T {
    a.min(b)
}

fn main() {}
