use tt_kernel::prelude::*;

#[reader]
fn read() {}
