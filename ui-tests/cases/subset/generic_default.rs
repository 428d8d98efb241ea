//! TT0102: a generic `impl` inherits a generic default.

use tt_kernel::prelude::*;

#[device]
pub trait Visit {
    fn each(&self, visit: impl Fn(u32)) {
        visit(0);
    }
}

#[device]
impl<T> Visit for Option<T> {}

fn main() {}
