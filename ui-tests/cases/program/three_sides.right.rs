#[tt_kernel::program(buffers(a = 2))]
#[requires(tiles == batches * rows * columns)]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(batches: u32, rows: u32, columns: u32, mut a: Producer<Bf16>) {
        for _ in 0..batches * rows * columns {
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
