#[tt_kernel::program(board = "n150")]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(noc: Noc0, ready: Semaphore) {
        noc.increment(ready, noc.locate(Core::new(7, 0)), 1);
        noc.atomic_barrier();
    }
}
