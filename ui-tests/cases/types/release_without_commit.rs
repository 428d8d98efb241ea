//! TT0108: DST is released without a commit.

use tt_kernel::prelude::*;

#[compute]
fn work(mut regs: DstRegs) {
    let dst = regs.acquire();
    dst.release();
}

fn main() {}
