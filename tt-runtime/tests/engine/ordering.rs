//! A wait orders only what every way of satisfying it has in common, under every schedule.

use tt_runtime::{Code, Cores, Launch};

use crate::judge::{judge, n150};

#[track_caller]
fn verdict(launch: Launch<'_>) -> Result<(), Code> {
    judge(&n150(), launch).map_err(|error| error.code())
}

/// Workers write a word each to the core at the origin, which waits for `wanted` signals and reads worker 1's.
#[tt_kernel::program(buffers(inbox(depth = 8, width = 4)), allow(TT0501))]
mod gather {
    use tt_kernel::prelude::*;

    #[reader(when = core.x > 0)]
    fn work(noc: Noc0, mut inbox: Scratch<Row<U32>>, done: Semaphore, waits: bool, slowness: u32) {
        let (me, root) = (noc.here().x, noc.locate(Core::new(0, 0)));
        for _ in 0..(me - 1) * slowness {
            noc.fill(&mut inbox[me], 0);
        }
        noc.fill(&mut inbox[me], me);
        noc.write(&inbox[me], inbox[me].on(root));
        if waits {
            noc.write_barrier()
        } else {
            noc.flush()
        }
        noc.increment(done, root, 1);
        noc.write_barrier();
        noc.atomic_barrier();
    }

    #[reader(when = core.x == 0)]
    fn collect(inbox: Scratch<Row<U32>>, done: Semaphore, wanted: u32, exact: bool) {
        if exact {
            done.wait_eq(wanted)
        } else {
            done.wait_min(wanted)
        }
        let _word = inbox[1].load(0);
    }
}

#[test]
fn a_wait_for_all_senders_orders_the_writes_that_they_saw_acknowledged() {
    for (slowness, exact) in [(0, false), (0, true), (5000, false)] {
        let gather = |waits| gather::Args { waits, slowness, wanted: 3, exact }.on(Cores::grid(4, 1));
        assert_eq!(verdict(gather(true)), Ok(()));
        assert_eq!(verdict(gather(false)), Err(Code::DataRace));
    }
}

#[test]
fn a_wait_for_some_senders_orders_none_however_late_the_others_are() {
    for slowness in [0, 5000] {
        let gather = |exact| gather::Args { waits: true, slowness, wanted: 1, exact }.on(Cores::grid(4, 1));
        assert_eq!(verdict(gather(false)), Err(Code::DataRace));
        assert_eq!(verdict(gather(true)), Err(Code::SemaphoreRace));
    }
}

/// In each round every core writes a word, passes a barrier, and reads its neighbour's.
#[tt_kernel::program(buffers(words(depth = 2 * rounds, width = 4)))]
mod counting_barrier {
    use tt_kernel::prelude::*;

    #[reader]
    fn step(noc: Noc0, mut words: Scratch<Row<U32>>, arrived: Semaphore, cores: u32, rounds: u32) {
        let neighbour = noc.locate(Core::new((noc.here().x + 1) % cores, 0));
        for round in 0..rounds {
            noc.fill(&mut words[round], round);
            for x in 0..cores {
                noc.increment(arrived, noc.locate(Core::new(x, 0)), 1);
            }
            arrived.wait_min((round + 1) * cores);
            noc.read(words[round].on(neighbour), &mut words[rounds + round]);
            noc.read_barrier();
            assert_eq!(words[rounds + round].load(0), round);
        }
        noc.atomic_barrier();
    }
}

#[test]
fn a_counter_that_only_grows_is_a_barrier_though_rounds_overlap() {
    assert_eq!(verdict(counting_barrier::Args { cores: 4, rounds: 5 }.on(Cores::grid(4, 1))), Ok(()));
}

/// One core streams words to another, with a flag or a count behind each.
#[tt_kernel::program(buffers(words(depth = items, width = 4)), allow(TT0501, TT0502))]
mod stream {
    use tt_kernel::prelude::*;

    #[writer(when = core.x == 0)]
    fn send(noc: Noc1, mut words: Scratch<Row<U32>>, sent: Semaphore, items: u32, counts: bool) {
        let peer = noc.locate(Core::new(1, 0));
        for item in 0..items {
            noc.fill(&mut words[item], item);
            noc.write(&words[item], words[item].on(peer));
            if counts {
                noc.write_barrier();
                noc.increment(sent, peer, 1);
            } else {
                noc.set(sent, peer, item + 1);
            }
        }
        noc.write_barrier();
        noc.atomic_barrier();
    }

    #[reader(when = core.x == 1)]
    fn receive(words: Scratch<Row<U32>>, sent: Semaphore, items: u32, ahead: u32, resets: bool) {
        for item in 0..items - ahead {
            sent.wait_min(if resets { 1 } else { item + 1 });
            let _word = words[item + ahead].load(0);
            if resets {
                sent.set(0);
            }
        }
    }
}

#[test]
fn one_senders_signals_order_exactly_the_items_that_they_follow() {
    for counts in [false, true] {
        let stream = |ahead, resets| stream::Args { items: 6, counts, ahead, resets }.on(Cores::grid(2, 1));
        assert_eq!(verdict(stream(0, false)), Ok(()));
        assert_eq!(verdict(stream(1, false)), Err(Code::DataRace));
        assert_eq!(verdict(stream(0, true)), Err(Code::SemaphoreRace));
    }
}
