#[tt_kernel::program]
mod example {
    use tt_kernel::prelude::*;

    #[reader(when = core.y == 0 && (core.x == 1 || core.x == 2))]
    fn report(noc: Noc0, done: Semaphore) {
        noc.increment(done, noc.locate(Core::new(0, 0)), 1);
        noc.atomic_barrier();
    }

    #[reader(when = core.y == 0 && core.x == 0)]
    fn collect(done: Semaphore) {
        done.wait_eq(2);
    }
}
