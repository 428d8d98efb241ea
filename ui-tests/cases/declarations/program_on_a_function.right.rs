#[tt_kernel::reader]
pub fn read() {}
