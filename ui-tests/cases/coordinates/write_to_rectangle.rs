//! TT0109: a unicast write goes to a rectangle.

use tt_kernel::prelude::*;

#[reader]
fn read(noc: Noc0, mut a: Consumer<Bf16>, row: Cores) {
    let w = a.wait(1);
    noc.write(&w, noc.cover(row));
    noc.write_barrier();
    w.pop();
}

fn main() {}
