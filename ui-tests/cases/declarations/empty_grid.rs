//! TT0102: a grid has no core.

#[tt_kernel::program(grid = (8, 0))]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(n: u32) {
        dprint!("{n}");
    }
}

fn main() {}
