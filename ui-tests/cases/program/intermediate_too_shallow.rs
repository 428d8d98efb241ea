//! TT0302: a kernel keeps more intermediate tiles than their buffer holds.

#[tt_kernel::program(buffers(values = 4))]
mod example {
    use tt_kernel::prelude::*;

    #[compute]
    fn sum(tiles: u32, mut values: Local<Bf16>) {
        for _ in 0..tiles {
            values.reserve(1).push();
        }
        values.wait(tiles).pop();
    }
}

fn main() {}
