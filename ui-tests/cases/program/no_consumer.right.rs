#[tt_kernel::program(buffers(a = 2, mask = 1))]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(mut a: Producer<Bf16>, mut mask: Producer<Bf16>) {
        a.reserve(1).push();
        mask.reserve(1).push();
    }

    #[compute]
    fn sum(mut a: Consumer<Bf16>, mut mask: Consumer<Bf16>) {
        a.wait(1).pop();
        mask.wait(1).pop();
    }
}
