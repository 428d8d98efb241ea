//! TT0102: a buffer has an option that does not exist.

#[tt_kernel::program(buffers(a(pages = 2)))]
mod example {
    use tt_kernel::prelude::*;

    #[compute]
    fn sum(mut a: Local<Bf16>) {
        a.reserve(1).push();
        a.wait(1).pop();
    }
}

fn main() {}
