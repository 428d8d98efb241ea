//! TT0502: a count is reset after the senders were told to go on.

#[tt_kernel::program]
mod example {
    use tt_kernel::prelude::*;

    #[reader(when = core.x == 0)]
    fn collect(noc: Noc0, done: Semaphore, go: Semaphore, workers: u32, rounds: u32) {
        let all = noc.cover(Cores::row(0, 0..workers + 1));
        for round in 0..rounds {
            done.wait_eq(workers);
            noc.multicast_set(go, all, round + 1);
            done.set(0);
        }
        noc.write_barrier();
    }

    #[reader(when = core.x > 0)]
    fn report(noc: Noc0, done: Semaphore, go: Semaphore, rounds: u32) {
        for round in 0..rounds {
            noc.increment(done, noc.locate(Core::new(0, 0)), 1);
            go.wait_min(round + 1);
        }
        noc.atomic_barrier();
    }
}

fn main() {}
