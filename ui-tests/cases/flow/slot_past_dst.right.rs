use tt_kernel::prelude::*;

#[compute]
fn work(mut regs: DstRegs) {
    let dst = regs.acquire();
    dst[7].fill(0.0);
    dst.commit().release();
}
