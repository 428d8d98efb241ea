//! TT0304: a mask is pushed whether or not the consumer wants it.

#[tt_kernel::program(buffers(mask = 1))]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(mut mask: Producer<Bf16>) {
        mask.reserve(1).push();
    }

    #[compute]
    fn sum(masked: bool, mut mask: Consumer<Bf16>) {
        if masked {
            mask.wait(1).pop();
        }
    }
}

fn main() {}
