#[tt_kernel::program]
mod example {
    use tt_kernel::prelude::*;

    #[reader(when = core.x == 0)]
    fn send(noc: Noc0, sent: Semaphore, tiles: u32) {
        for _ in 0..tiles.div_ceil(2) {
            noc.increment(sent, noc.locate(Core::new(1, 0)), 1);
        }
        noc.atomic_barrier();
    }

    #[reader(when = core.x == 1)]
    fn receive(sent: Semaphore, tiles: u32) {
        sent.wait_min(tiles.div_ceil(2));
    }
}
