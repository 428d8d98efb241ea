use tt_kernel::prelude::*;

#[compute]
fn work(mut regs: DstRegs<Acc32, FullSync>, mut a: Consumer<F32>) {
    let w = a.wait(8);
    let dst = regs.acquire();
    for i in 0..8 {
        dst[i].copy(&w[i]);
    }
    dst.commit().release();
    w.pop();
}
