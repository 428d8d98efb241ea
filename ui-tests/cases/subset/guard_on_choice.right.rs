use tt_kernel::prelude::*;

#[reader]
fn read(size: (u32, u32)) {
    match size {
        (m, 1) | (1, m) => dprint!("{m}"),
        _ => dprint!("a matrix"),
    }
}
