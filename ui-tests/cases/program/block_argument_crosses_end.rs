//! TT0307: the block is an argument, and the depth is not.

#[tt_kernel::program(buffers(a = 8))]
#[requires(block <= 4)]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(blocks: u32, block: u32, mut a: Producer<Bf16>) {
        for _ in 0..blocks {
            a.reserve(block).push();
        }
    }

    #[writer]
    fn write(blocks: u32, block: u32, mut a: Consumer<Bf16>) {
        for _ in 0..blocks * block {
            a.wait(1).pop();
        }
    }
}

fn main() {}
