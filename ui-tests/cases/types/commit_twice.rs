//! TT0108: DST is committed twice.

use tt_kernel::prelude::*;

#[compute]
fn work(mut regs: DstRegs) {
    let dst = regs.acquire().commit();
    dst.commit().release();
}

fn main() {}
