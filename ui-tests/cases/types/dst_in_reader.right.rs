use tt_kernel::prelude::*;

#[compute]
fn work(mut regs: DstRegs) {
    regs.acquire().commit().release();
}
