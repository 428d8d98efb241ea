//! TT0305: two kernels push to one buffer.

#[tt_kernel::program(buffers(a = 2))]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(mut a: Producer<Bf16>) {
        a.reserve(1).push();
    }

    #[compute]
    fn sum(mut a: Local<Bf16>) {
        a.wait(1).pop();
        a.reserve(1).push();
        a.wait(1).pop();
    }
}

fn main() {}
