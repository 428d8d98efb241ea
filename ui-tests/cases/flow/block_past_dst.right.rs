use tt_kernel::prelude::*;

#[compute]
fn work(mut regs: DstRegs, mut a: Consumer<Bf16>) {
    let w = a.wait(4);
    let dst = regs.acquire();
    dst.matmul_block(&w, &w, MatmulBlock { rows: 2, inner: 1, columns: 4, b_stride: 4 });
    dst.commit().release();
    w.pop();
}
