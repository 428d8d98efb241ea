//! TT0310: two kernels are the reader of one core.

#[tt_kernel::program(buffers(a = 2))]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(mut a: Producer<Bf16>) {
        a.reserve(1).push();
    }

    #[reader]
    fn write(mut a: Consumer<Bf16>) {
        a.wait(1).pop();
    }
}

fn main() {}
