//! TT0303: two buffers are filled in one order and drained in another.

#[tt_kernel::program(buffers(a = 2, b = 2))]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(mut a: Producer<Bf16>, mut b: Producer<Bf16>) {
        for _ in 0..4 {
            a.reserve(1).push();
        }
        b.reserve(1).push();
    }

    #[compute]
    fn sum(mut a: Consumer<Bf16>, mut b: Consumer<Bf16>) {
        b.wait(1).pop();
        for _ in 0..4 {
            a.wait(1).pop();
        }
    }
}

fn main() {}
