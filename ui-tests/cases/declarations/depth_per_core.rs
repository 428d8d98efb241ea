//! TT0102: a depth differs from core to core.

#[tt_kernel::program(buffers(a = work.len()))]
mod example {
    use tt_kernel::prelude::*;

    #[compute]
    fn sum(work: Span, mut a: Local<Bf16>) {
        for _ in work {
            a.reserve(1).push();
            a.wait(1).pop();
        }
    }
}

fn main() {}
