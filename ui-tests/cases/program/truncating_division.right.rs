#[tt_kernel::program(buffers(a = 2 * block))]
#[requires(tiles % block == 0)]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(tiles: u32, mut a: Producer<Bf16>) {
        for _ in 0..tiles {
            a.reserve(1).push();
        }
    }

    #[compute]
    fn sum(tiles: u32, block: u32, mut a: Consumer<Bf16>) {
        for _ in 0..tiles / block {
            a.wait(block).pop();
        }
    }
}
