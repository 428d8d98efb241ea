//! TT0105: DST is acquired while it is held.

use tt_kernel::prelude::*;

#[compute]
fn work(mut regs: DstRegs) {
    let first = regs.acquire();
    let second = regs.acquire();
    first.commit().release();
    second.commit().release();
}

fn main() {}
