#[tt_kernel::program(buffers(a = 2))]
#[requires(!work.is_empty())]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(work: Span, mut a: Producer<Bf16>) {
        for _ in work {
            a.reserve(1).push();
        }
    }

    #[writer]
    fn write(work: Span, mut a: Consumer<Bf16>) {
        a.wait(1).pop();
        for _ in 1..work.len() {
            a.wait(1).pop();
        }
    }
}
