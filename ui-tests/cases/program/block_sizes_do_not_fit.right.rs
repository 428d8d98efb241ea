#[tt_kernel::program(buffers(a = 6))]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(mut a: Producer<Bf16>) {
        for _ in 0..3 {
            a.reserve(2).push();
        }
    }

    #[writer]
    fn write(mut a: Consumer<Bf16>) {
        for _ in 0..2 {
            a.wait(3).pop();
        }
    }
}
