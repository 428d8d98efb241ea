use tt_kernel::prelude::*;

#[device]
pub fn first<T: Copy>(a: T, _b: T) -> T {
    a
}
