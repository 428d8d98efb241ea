//! TT0206: a constant slot is past DST.

use tt_kernel::prelude::*;

#[compute]
fn work(mut regs: DstRegs) {
    let dst = regs.acquire();
    dst[8].fill(0.0);
    dst.commit().release();
}

fn main() {}
