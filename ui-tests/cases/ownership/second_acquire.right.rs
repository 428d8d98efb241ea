use tt_kernel::prelude::*;

#[compute]
fn work(mut regs: DstRegs) {
    let first = regs.acquire();
    first.commit().release();
    let second = regs.acquire();
    second.commit().release();
}
