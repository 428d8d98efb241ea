#[tt_kernel::program]
mod example {
    use tt_kernel::prelude::*;

    #[device]
    struct Source {
        x: Input<Bf16>,
    }

    #[reader]
    fn read(first: Source, second: Input<Bf16>) {
        dprint!("{} {}", first.x.pages(), second.pages());
    }
}
