//! TT0301: only the consumer has a branch for ragged widths.

#[tt_kernel::program(buffers(scaler = 2))]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(mut scaler: Producer<Bf16>) {
        scaler.reserve(1).push();
    }

    #[compute]
    fn sum(width: u32, mut scaler: Consumer<Bf16>) {
        scaler.wait(if width.is_multiple_of(32) { 1 } else { 2 }).pop();
    }
}

fn main() {}
