#[tt_kernel::program(buffers(a = 4))]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(mut a: Producer<Bf16>) {
        a.reserve(4).push();
    }

    #[writer]
    fn write(mut a: Consumer<Bf16>) {
        for _ in 0..4 {
            a.wait(1).pop();
        }
    }
}
