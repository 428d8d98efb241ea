//! Every kind of deadlock is an error that says who waits for whom, with alike cores grouped.
//!
//! The kernels on buffers stand alone, so that level 3 does not see them together.

use tt_kernel::prelude::*;
use tt_runtime::{BufferDef, Code, Launch, PerCore};

use crate::judge::{judge, n150, refused};
use crate::snapshot::assert_report;

/// Pushes a page to `first` and a page to `second`, `burst` times each in turn.
#[reader]
fn feed(mut first: Producer<Bf16>, mut second: Producer<Bf16>, #[per_core] rounds: u32, burst: u32) {
    for _ in 0..rounds {
        for _ in 0..burst {
            first.reserve(1).push();
        }
        for _ in 0..burst {
            second.reserve(1).push();
        }
    }
}

#[compute]
fn pair(mut first: Consumer<Bf16>, mut second: Consumer<Bf16>, pairs: u32) {
    for _ in 0..pairs {
        let (left, right) = (first.wait(1), second.wait(1));
        left.pop();
        right.pop();
    }
}

/// Two buffers of two pages, on the whole grid.
fn with_pairs<T>(rounds: PerCore<'_, u32>, burst: u32, pairs: u32, check: impl Fn(Launch<'_>) -> T) -> T {
    let (first, second, grid) = (&BufferDef::tiles("a", 2), &BufferDef::tiles("b", 2), Cores::grid(8, 8));
    check(feed { first, second, rounds, burst }.on(grid).with(pair { first, second, pairs }.on(grid)))
}

#[test]
fn a_wait_for_pages_that_never_come_names_the_cores_that_fell_short() {
    with_pairs(4.into(), 1, 4, |launch| judge(&n150(), launch)).unwrap();
    let rounds = PerCore::from_fn(|core| if core.y >= 6 { 3 } else { 4 });
    assert_report("starved", &with_pairs(rounds, 1, 4, |launch| refused(&n150(), launch, Code::Starved)));
}

#[test]
fn a_reserve_that_nothing_frees_is_a_deadlock() {
    assert_report("never_freed", &with_pairs(7.into(), 1, 4, |launch| refused(&n150(), launch, Code::NeverFreed)));
}

#[test]
fn a_cycle_through_two_buffers_shows_both_waits() {
    with_pairs(2.into(), 2, 4, |launch| judge(&n150(), launch)).unwrap();
    assert_report("cycle", &with_pairs(2.into(), 3, 6, |launch| refused(&n150(), launch, Code::WaitCycle)));
}

#[test]
fn pages_that_stay_in_a_buffer_are_an_error_though_nothing_hangs() {
    assert_report("unconsumed", &with_pairs(5.into(), 1, 4, |launch| refused(&n150(), launch, Code::Unconsumed)));
}

/// The first core of each row multicasts to `reached` cores of it, once `expected` have said that they are ready.
#[tt_kernel::program(buffers(tiles = 1))]
mod broadcast {
    use tt_kernel::prelude::*;

    #[reader(when = core.x == 0)]
    fn send(noc: Noc0, mut tiles: Producer<Bf16>, ready: Semaphore, sent: Semaphore, expected: u32, reached: u32) {
        let row = noc.cover(Cores::row(noc.here().y, 0..reached));
        let mut tile = tiles.reserve(1);
        noc.fill(&mut tile, 1.0);
        ready.wait_eq(expected);
        noc.multicast(&tile, row);
        noc.multicast_set(sent, row, 1);
        noc.write_barrier();
        tile.push();
    }

    #[reader(when = core.x > 0)]
    fn receive(noc: Noc0, mut tiles: Producer<Bf16>, ready: Semaphore, sent: Semaphore) {
        let tile = tiles.reserve(1);
        noc.increment(ready, noc.locate(Core::new(0, noc.here().y)), 1);
        sent.wait_eq(1);
        tile.push();
        noc.atomic_barrier();
    }

    #[compute]
    fn drain(mut tiles: Consumer<Bf16>) {
        tiles.wait(1).pop();
    }
}

#[test]
fn a_multicast_handshake_with_a_wrong_count_blames_the_wait_that_started_it() {
    let launch = |expected, reached| broadcast::Args { expected, reached }.on(Cores::grid(4, 3));
    judge(&n150(), launch(3, 4)).unwrap();
    assert_report("sender_counts_itself", &refused(&n150(), launch(4, 4), Code::SemaphoreDeadlock));
    assert_report("multicast_falls_short", &refused(&n150(), launch(3, 3), Code::SemaphoreDeadlock));
    assert_report("multicast_past_the_launch", &refused(&n150(), launch(3, 5), Code::MissingOnCore));
}

/// A token goes round a ring of cores, if one of them starts it.
#[tt_kernel::program]
mod ring {
    use tt_kernel::prelude::*;

    #[writer]
    fn relay(noc: Noc1, token: Semaphore, cores: u32, starter: u32) {
        let next = noc.locate(Core::new((noc.here().x + 1) % cores, 0));
        if noc.here().x != starter {
            token.wait_min(1);
        }
        noc.increment(token, next, 1);
        noc.atomic_barrier();
    }
}

#[test]
fn cores_that_all_wait_before_they_signal_are_a_deadlock() {
    let launch = |starter| ring::Args { cores: 5, starter }.on(Cores::grid(5, 1));
    judge(&n150(), launch(4)).unwrap();
    assert_report("ring", &refused(&n150(), launch(5), Code::SemaphoreDeadlock));
}
