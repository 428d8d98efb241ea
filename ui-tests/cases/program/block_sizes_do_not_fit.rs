//! TT0303: blocks of two and of three cannot take turns in three pages.

#[tt_kernel::program(buffers(a = 3))]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(mut a: Producer<Bf16>) {
        for _ in 0..3 {
            a.reserve(2).push();
        }
    }

    #[writer]
    fn write(mut a: Consumer<Bf16>) {
        for _ in 0..2 {
            a.wait(3).pop();
        }
    }
}

fn main() {}
