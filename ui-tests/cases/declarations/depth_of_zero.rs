//! TT0102: a buffer has no page.

#[tt_kernel::program(buffers(stage = 0))]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(stage: Scratch<Bf16>) {
        dprint!("{}", stage.len());
    }
}

fn main() {}
