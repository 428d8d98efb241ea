#[tt_kernel::program(buffers(a = 2))]
mod example {
    use library_tests::share;
    use tt_kernel::prelude::*;

    #[reader]
    fn read(mut a: Producer<Bf16>) {
        for _ in share(12, 0, 3) {
            a.reserve(1).push();
        }
    }

    #[writer]
    fn write(mut a: Consumer<Bf16>) {
        for _ in 0..4 {
            a.wait(1).pop();
        }
    }
}
