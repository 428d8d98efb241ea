#[tt_kernel::program]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(n: u32) {
        dprint!("{n}");
    }

    #[writer]
    fn write(n: u32) {
        dprint!("{n}");
    }
}
