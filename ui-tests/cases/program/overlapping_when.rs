//! TT0310: two `when`s overlap.

#[tt_kernel::program]
mod example {
    use tt_kernel::prelude::*;

    #[reader(when = core.x <= split)]
    fn left(split: u32) {
        dprint!("left of {split}");
    }

    #[reader(when = core.x >= split)]
    fn right(split: u32) {
        dprint!("right of {split}");
    }
}

fn main() {}
