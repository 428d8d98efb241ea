//! TT0301: a mistake for some arguments is not left to the launch.

#[tt_kernel::program(buffers(a = 4))]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(tiles: u32, mut a: Producer<Bf16>) {
        for _ in 0..tiles {
            a.reserve(1).push();
        }
    }

    #[writer]
    fn write(tiles: u32, mut a: Consumer<Bf16>) {
        for _ in 0..tiles.div_ceil(4) {
            a.wait(4).pop();
        }
    }
}

fn main() {}
