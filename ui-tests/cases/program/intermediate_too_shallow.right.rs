#[tt_kernel::program(buffers(values = tiles))]
mod example {
    use tt_kernel::prelude::*;

    #[compute]
    fn sum(tiles: u32, mut values: Local<Bf16>) {
        for _ in 0..tiles {
            values.reserve(1).push();
        }
        values.wait(tiles).pop();
    }
}
