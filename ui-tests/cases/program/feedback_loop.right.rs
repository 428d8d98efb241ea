#[tt_kernel::program(buffers(a = 1, b = 1, c = 1))]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(mut a: Producer<Bf16>, mut c: Consumer<Bf16>) {
        a.reserve(1).push();
        c.wait(1).pop();
    }

    #[compute]
    fn sum(mut a: Consumer<Bf16>, mut b: Producer<Bf16>) {
        a.wait(1).pop();
        b.reserve(1).push();
    }

    #[writer]
    fn write(mut b: Consumer<Bf16>, mut c: Producer<Bf16>) {
        b.wait(1).pop();
        c.reserve(1).push();
    }
}
