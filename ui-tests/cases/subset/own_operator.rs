//! TT0102: an operator of the user's.

use tt_kernel::prelude::*;

#[device]
pub struct Size(u32);

#[device]
impl std::ops::Not for Size {
    type Output = u32;
    fn not(self) -> u32 {
        !self.0
    }
}

#[reader]
fn read(size: Size) {
    dprint!("{}", !size);
}

fn main() {}
