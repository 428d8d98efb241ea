//! TT0102: a grid is larger than its board.

#[tt_kernel::program(board = "n150", grid = (12, 8))]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(n: u32) {
        dprint!("{n}");
    }
}

fn main() {}
