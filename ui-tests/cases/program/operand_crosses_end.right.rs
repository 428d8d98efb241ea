#[tt_kernel::program(buffers(a = 4))]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(mut a: Producer<Bf16>) {
        for _ in 0..4 {
            a.reserve(1).push();
        }
    }

    #[compute]
    fn sum(mut regs: DstRegs, mut a: Consumer<Bf16>) {
        for _ in 0..2 {
            let mut w = a.wait(2);
            let dst = regs.acquire();
            dst[0].add(&w[0], &w[1]);
            dst.commit().release();
            w.pop_first(1);
            w.pop();
        }
    }
}
