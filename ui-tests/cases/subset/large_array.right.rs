use tt_kernel::prelude::*;

#[reader]
fn read(n: u32) {
    let table = [n; 256];
    dprint!("{}", table[0]);
}
