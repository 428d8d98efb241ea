use tt_kernel::prelude::*;

#[reader]
fn read(sizes: [u32; 2]) {
    dprint!("{:?}", sizes[1]);
}
