#[tt_kernel::program]
mod example {
    use tt_kernel::prelude::*;

    #[reader(when = core.x == 0)]
    fn start(noc: Noc0, ready: Semaphore, go: Semaphore) {
        let row = noc.cover(Cores::row(0, 0..3));
        ready.wait_eq(row.others());
        noc.multicast_set(go, row, 1);
        noc.write_barrier();
    }

    #[reader(when = core.y == 0 && core.x > 0)]
    fn follow(noc: Noc0, ready: Semaphore, go: Semaphore) {
        noc.increment(ready, noc.locate(Core::new(0, 0)), 1);
        go.wait_eq(1);
        noc.atomic_barrier();
    }
}
