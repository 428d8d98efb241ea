use tt_kernel::prelude::*;

#[compute]
fn work(mut regs: DstRegs) {
    let dst = regs.acquire();
    dst[0].fill(1.0);
    dst.commit().release();
}
