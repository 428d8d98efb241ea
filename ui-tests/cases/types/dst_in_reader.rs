//! TT0107: a reader takes the DST registers.

use tt_kernel::prelude::*;

#[reader]
fn work(mut regs: DstRegs) {
    regs.acquire().commit().release();
}

fn main() {}
