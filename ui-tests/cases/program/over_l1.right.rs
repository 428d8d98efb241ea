#[tt_kernel::program(buffers(a = BLOCK, b = BLOCK, stage = 16))]
mod example {
    use tt_kernel::prelude::*;

    const BLOCK: u32 = 348;

    #[reader]
    fn read(mut a: Producer<Bf16>, _stage: Scratch<Bf16>) {
        a.reserve(1).push();
    }

    #[compute]
    fn sum(mut a: Consumer<Bf16>, mut b: Producer<Bf16>) {
        a.wait(1).pop();
        b.reserve(1).push();
    }

    #[writer]
    fn write(mut b: Consumer<Bf16>) {
        b.wait(1).pop();
    }
}
