#[tt_kernel::program(buffers(stage = 1))]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(stage: Scratch<Bf16>) {
        dprint!("{}", stage.len());
    }
}
