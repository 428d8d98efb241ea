//! TT0101: a macro of the user's is called `panic`.

use tt_kernel::prelude::*;

macro_rules! panic {
    ($($any:tt)*) => {{}};
}

#[reader]
pub fn stop() {
    panic!("stopped");
}

fn main() {}
