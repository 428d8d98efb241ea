//! TT0102: a buffer has no declaration.

#[tt_kernel::program()]
mod example {
    use tt_kernel::prelude::*;

    #[compute]
    fn sum(mut a: Local<Bf16>) {
        a.reserve(1).push();
        a.wait(1).pop();
    }
}

fn main() {}
