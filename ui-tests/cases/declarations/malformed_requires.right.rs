#[tt_kernel::program]
#[requires(n > 0)]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(n: u32) {
        dprint!("{n}");
    }
}
