//! TT0102: one tensor is an input and an output.

#[tt_kernel::program]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(x: Input<Bf16>) {
        dprint!("{}", x.pages());
    }

    #[writer]
    fn write(x: Output<Bf16>) {
        dprint!("{}", x.pages());
    }
}

fn main() {}
