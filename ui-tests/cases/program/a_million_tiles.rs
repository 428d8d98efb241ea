//! TT0304: a limit that only one side has, and that no small sample reaches.

#[tt_kernel::program(buffers(a = 2))]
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
        for _ in 0..tiles.min(1_000_002) {
            a.wait(1).pop();
        }
    }
}

fn main() {}
