//! TT0201: DST is acquired and nothing more.

use tt_kernel::prelude::*;

#[compute]
fn work(mut regs: DstRegs) {
    let dst = regs.acquire();
    dst[0].fill(1.0);
}

fn main() {}
