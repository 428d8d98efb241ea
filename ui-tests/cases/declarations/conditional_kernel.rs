//! TT0102: a kernel of a program is conditional.

#[tt_kernel::program]
mod example {
    use tt_kernel::prelude::*;

    #[cfg(all())]
    #[reader]
    fn read(n: u32) {
        dprint!("{n}");
    }
}

fn main() {}
