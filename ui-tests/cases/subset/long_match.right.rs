use tt_kernel::prelude::*;

#[reader]
fn read(n: u32) {
    let m = match n {
        0..100 => 1,
        _ => 2,
    };
    dprint!("{m}");
}
