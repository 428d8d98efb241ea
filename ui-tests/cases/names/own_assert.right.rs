use tt_kernel::prelude::*;

#[allow(unused_macros)]
macro_rules! ignore {
    ($condition:expr) => {
        let _ = $condition;
    };
}

#[reader]
pub fn check(n: u32) {
    assert!(n > 0);
}
