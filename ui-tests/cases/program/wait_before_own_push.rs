//! TT0301: a kernel waits for a page that only it can push.

#[tt_kernel::program(buffers(sum = 1))]
mod example {
    use tt_kernel::prelude::*;

    #[compute]
    fn work(mut sum: Local<F32>) {
        sum.wait(1).pop();
        sum.reserve(1).push();
    }
}

fn main() {}
