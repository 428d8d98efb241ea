//! TT0208: the batch is an argument, and the depth is not.

#[tt_kernel::program(buffers(a = 4))]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(batch: u32, mut a: Producer<Bf16>) {
        a.reserve(batch).push();
    }

    #[writer]
    fn write(batch: u32, mut a: Consumer<Bf16>) {
        a.wait(batch).pop();
    }
}

fn main() {}
