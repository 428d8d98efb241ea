//! TT0207: a loop over cores runs one past the grid.

#[tt_kernel::program(grid = (4, 4))]
mod example {
    use tt_kernel::prelude::*;

    const WIDTH: u32 = 4;

    #[reader]
    fn read(noc: Noc0, ready: Semaphore) {
        for x in 1..=WIDTH {
            noc.increment(ready, noc.locate(Core::new(x, 0)), 1);
        }
        noc.atomic_barrier();
    }
}

fn main() {}
