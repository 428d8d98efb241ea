#[tt_kernel::program(buffers(a = 2))]
mod example {
    use tt_kernel::prelude::*;

    #[compute]
    fn sum(mut a: Local<Bf16>) {
        a.reserve(1).push();
        a.wait(1).pop();
    }
}
