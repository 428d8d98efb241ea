#[tt_kernel::program(buffers(a = 2, b = 2))]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(mut a: Producer<Bf16>) {
        a.reserve(1).push();
    }

    #[compute]
    fn sum(mut a: Consumer<Bf16>, mut b: Local<Bf16>) {
        a.wait(1).pop();
        b.reserve(1).push();
        b.wait(1).pop();
    }
}
