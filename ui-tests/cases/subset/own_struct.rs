//! TT0101: a struct without `#[device]`.

use tt_kernel::prelude::*;

struct Size {
    rows: u32,
}

#[reader]
fn read(n: u32) {
    let size = Size { rows: n };
    dprint!("{}", size.rows);
}

fn main() {}
