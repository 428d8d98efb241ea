#[tt_kernel::program]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(x: InOut<Bf16>) {
        dprint!("{}", x.pages());
    }

    #[writer]
    fn write(x: InOut<Bf16>) {
        dprint!("{}", x.pages());
    }
}
