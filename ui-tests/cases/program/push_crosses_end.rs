//! TT0307: the depth is no multiple of the block.

#[tt_kernel::program(buffers(a = 8))]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(mut a: Producer<Bf16>) {
        for _ in 0..3 {
            a.reserve(3).push();
        }
    }

    #[writer]
    fn write(mut a: Consumer<Bf16>) {
        for _ in 0..9 {
            a.wait(1).pop();
        }
    }
}

fn main() {}
