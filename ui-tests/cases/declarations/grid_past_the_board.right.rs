#[tt_kernel::program(board = "n150", grid = (8, 8))]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(n: u32) {
        dprint!("{n}");
    }
}
