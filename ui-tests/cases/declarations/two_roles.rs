//! TT0102: a function has two roles.

#[tt_kernel::program]
mod example {
    use tt_kernel::prelude::*;

    #[writer]
    #[reader]
    fn read(n: u32) {
        dprint!("{n}");
    }
}

fn main() {}
