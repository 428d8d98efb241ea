use tt_kernel::prelude::*;

#[reader]
fn read(size: (u32, u32, u32)) {
    let (_, _, m) = size;
    dprint!("{m}");
}
