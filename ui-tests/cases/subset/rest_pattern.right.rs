use tt_kernel::prelude::*;

#[reader]
fn read(size: (u32, u32, u32)) {
    let (m, _, _) = size;
    dprint!("{m}");
}
