#[tt_kernel::program(buffers(max = 2))]
mod example {
    use tt_kernel::prelude::*;

    #[compute]
    fn sum(mut max: Local<Bf16>) {
        for _ in 0..3 {
            max.reserve(1).push();
            max.wait(1).pop();
        }
    }
}
