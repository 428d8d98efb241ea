//! TT0102: `allow` names an error that no launch checks.

#[tt_kernel::program(allow(TT0201))]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(n: u32) {
        dprint!("{n}");
    }
}

fn main() {}
