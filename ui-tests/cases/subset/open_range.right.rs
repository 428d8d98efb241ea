use tt_kernel::prelude::*;

#[reader]
fn read(n: u32) {
    for i in 0..n {
        assert!(i < n);
    }
}
