use tt_kernel::prelude::*;

#[reader]
fn read(size: (u32, u32)) {
    match size {
        (m, 1) => dprint!("{m}"),
        _ => dprint!("a matrix"),
    }
}
