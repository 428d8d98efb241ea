//! TT0301: two arguments have to agree, and nothing says so.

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
    fn write(rows: u32, columns: u32, mut a: Consumer<Bf16>) {
        for _ in 0..rows * columns {
            a.wait(1).pop();
        }
    }
}

fn main() {}
