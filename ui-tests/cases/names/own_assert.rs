//! TT0101: a macro of the user's is called `assert`.

use tt_kernel::prelude::*;

macro_rules! assert {
    ($condition:expr) => {
        let _ = $condition;
    };
}

#[reader]
pub fn check(n: u32) {
    assert!(n > 0);
}

fn main() {}
