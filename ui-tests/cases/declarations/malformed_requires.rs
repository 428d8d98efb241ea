//! TT0102: a requirement is no expression.

#[tt_kernel::program]
#[requires(n >)]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(n: u32) {
        dprint!("{n}");
    }
}

fn main() {}
