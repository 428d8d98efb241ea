//! TT0102: two parameters whose fields have one name.

#[tt_kernel::program]
mod example {
    use tt_kernel::prelude::*;

    #[device]
    struct Source {
        x: Input<Bf16>,
    }

    #[reader]
    fn read(first: Source, second: Source) {
        dprint!("{} {}", first.x.pages(), second.x.pages());
    }
}

fn main() {}
