//! TT0101: an assignment to an array pattern.

use tt_kernel::prelude::*;

#[reader]
fn read(n: u32) {
    let (rows, columns);
    [rows, columns] = [n, 2];
    dprint!("{rows} {columns}");
}

fn main() {}
