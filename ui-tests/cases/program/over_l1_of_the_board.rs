//! TT0308: even the smallest argument is too much for Wormhole.

#[tt_kernel::program(buffers(a = 700 * rows), board = "n150")]
mod example {
    use tt_kernel::prelude::*;

    #[compute]
    fn sum(rows: u32, mut a: Local<Bf16>) {
        a.reserve(rows).push();
        a.wait(rows).pop();
    }
}

fn main() {}
