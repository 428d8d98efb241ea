//! TT0102: a buffer of tiles has a width.

#[tt_kernel::program(buffers(a(depth = 2, width = 64)))]
mod example {
    use tt_kernel::prelude::*;

    #[compute]
    fn sum(mut a: Local<Bf16>) {
        a.reserve(1).push();
        a.wait(1).pop();
    }
}

fn main() {}
