//! TT0102: a board does not exist.

#[tt_kernel::program(board = "e75")]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(n: u32) {
        dprint!("{n}");
    }
}

fn main() {}
