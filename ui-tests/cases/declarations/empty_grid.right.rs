#[tt_kernel::program(grid = (8, 1))]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(n: u32) {
        dprint!("{n}");
    }
}
