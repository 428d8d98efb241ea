use tt_kernel::prelude::*;

#[reader]
fn read(size: (u32, u32)) {
    let (n, _) = size;
    dprint!("{n}");
}
