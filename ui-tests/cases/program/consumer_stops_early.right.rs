#[tt_kernel::program(buffers(a = 2))]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(mut a: Producer<Bf16>) {
        for _ in 0..8 {
            a.reserve(1).push();
        }
    }

    #[writer]
    fn write(mut a: Consumer<Bf16>) {
        for _ in 0..8 {
            a.wait(1).pop();
        }
    }
}
