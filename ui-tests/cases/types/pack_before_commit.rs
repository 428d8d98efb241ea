//! TT0108: a slot is packed before the commit.

use tt_kernel::prelude::*;

#[compute]
fn work(mut regs: DstRegs, mut a: Consumer<Bf16>, mut b: Producer<Bf16>) {
    let (ta, mut tb) = (a.wait(1), b.reserve(1));
    let dst = regs.acquire();
    dst[0].copy(&ta[0]);
    dst[0].pack(&mut tb[0]);
    let dst = dst.commit();
    dst.release();
    ta.pop();
    tb.push();
}

fn main() {}
