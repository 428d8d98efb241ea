//! TT0106: the two ends of a buffer disagree about its format.

#[tt_kernel::program(buffers(a = 2))]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(mut a: Producer<Bf16>) {
        a.reserve(1).push();
    }

    #[writer]
    fn write(mut a: Consumer<F32>) {
        a.wait(1).pop();
    }
}

fn main() {}
