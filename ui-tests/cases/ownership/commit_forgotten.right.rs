use tt_kernel::prelude::*;

#[compute]
fn work(mut regs: DstRegs, mut b: Producer<Bf16>) {
    let mut tb = b.reserve(2);
    let dst = regs.acquire();
    dst[0].fill(1.0);
    let dst = dst.commit();
    dst[0].pack(&mut tb[0]);
    dst[0].pack(&mut tb[1]);
    dst.release();
    tb.push();
}
