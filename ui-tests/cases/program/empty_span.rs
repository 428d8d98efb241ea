//! TT0301: the writer waits for a first page, though a spare core has no work.

#[tt_kernel::program(buffers(a = 2))]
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

fn main() {}
