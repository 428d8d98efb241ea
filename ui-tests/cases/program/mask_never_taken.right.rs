#[tt_kernel::program(buffers(mask = 1))]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(masked: bool, mut mask: Producer<Bf16>) {
        mask.reserve(u32::from(masked)).push();
    }

    #[compute]
    fn sum(masked: bool, mut mask: Consumer<Bf16>) {
        if masked {
            mask.wait(1).pop();
        }
    }
}
