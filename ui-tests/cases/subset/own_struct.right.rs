use tt_kernel::prelude::*;

#[device]
struct Size {
    rows: u32,
}

#[reader]
fn read(n: u32) {
    let size = Size { rows: n };
    dprint!("{}", size.rows);
}
