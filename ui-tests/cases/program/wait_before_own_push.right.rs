#[tt_kernel::program(buffers(sum = 1))]
mod example {
    use tt_kernel::prelude::*;

    #[compute]
    fn work(mut sum: Local<F32>) {
        sum.reserve(1).push();
        sum.wait(1).pop();
    }
}
