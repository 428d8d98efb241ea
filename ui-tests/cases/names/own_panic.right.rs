use tt_kernel::prelude::*;

#[allow(unused_macros)]
macro_rules! ignore {
    ($($any:tt)*) => {{}};
}

#[reader]
pub fn stop() {
    panic!("stopped");
}
