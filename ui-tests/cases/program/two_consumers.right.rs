#[tt_kernel::program(buffers(a = 2))]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(mut a: Producer<Bf16>) {
        a.reserve(1).push();
    }

    #[compute(when = core.y < 1)]
    fn sum(mut a: Consumer<Bf16>) {
        a.wait(1).pop();
    }

    #[writer(when = core.y >= 1)]
    fn write(mut a: Consumer<Bf16>) {
        a.wait(1).pop();
    }
}
