#[tt_kernel::program(buffers(a = 2))]
#[requires(x.pages() == y.pages())]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(x: Input<Bf16>, mut a: Producer<Bf16>) {
        for _ in 0..x.pages() {
            a.reserve(1).push();
        }
    }

    #[writer]
    fn write(y: Output<Bf16>, mut a: Consumer<Bf16>) {
        for _ in 0..y.pages() {
            a.wait(1).pop();
        }
    }
}
