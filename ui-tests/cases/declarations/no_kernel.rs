//! TT0102: a program has no kernel.

#[tt_kernel::program]
mod example {
    use tt_kernel::prelude::*;

    #[device]
    fn read(n: u32) {
        dprint!("{n}");
    }
}

fn main() {}
