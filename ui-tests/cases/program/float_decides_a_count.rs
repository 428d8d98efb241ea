//! TT0301: the reader skips its pages for a scale of 0, and the writer does not.

#[tt_kernel::program(buffers(a = 2))]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(tiles: u32, scale: f32, mut a: Producer<Bf16>) {
        for _ in 0..if scale == 0.0 { 0 } else { tiles } {
            a.reserve(1).push();
        }
    }

    #[writer]
    fn write(tiles: u32, mut a: Consumer<Bf16>) {
        for _ in 0..tiles {
            a.wait(1).pop();
        }
    }
}

fn main() {}
