#[tt_kernel::program(buffers(a = 2 * block))]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(tiles: u32, block: u32, mut a: Producer<Bf16>) {
        for done in Span::new(0, tiles).step_by(block) {
            a.reserve(block.min(tiles - done)).push();
        }
    }

    #[compute]
    fn sum(tiles: u32, block: u32, mut a: Consumer<Bf16>) {
        for done in Span::new(0, tiles).step_by(block) {
            a.wait(block.min(tiles - done)).pop();
        }
    }
}
