//! TT0313: proof is demanded of a loop that the proof cannot count.

#[tt_kernel::program(buffers(a = 2), prove)]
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
        let mut left = tiles;
        while left > 0 {
            for _ in 0..left - left / 2 {
                a.wait(1).pop();
            }
            left /= 2;
        }
    }
}

fn main() {}
