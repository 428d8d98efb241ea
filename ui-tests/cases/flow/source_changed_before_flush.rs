//! TT0203: a flag is reset while it is being multicast.

use tt_kernel::prelude::*;

#[reader]
fn read(noc: Noc0, row: Cores, mut flag: Scratch<Row<U32>>) {
    noc.store(&mut flag[0], 0, 1);
    noc.multicast(&flag[0], noc.cover(row));
    noc.store(&mut flag[0], 0, 0);
    noc.write_barrier();
}

fn main() {}
