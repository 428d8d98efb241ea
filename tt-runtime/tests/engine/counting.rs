//! Semaphores that count down, that several cores set, and that nobody looks at.

use tt_runtime::{Code, Cores, Launch};

use crate::judge::{judge, n150};

#[track_caller]
fn verdict(launch: Launch<'_>) -> Result<(), Code> {
    judge(&n150(), launch).map_err(|error| error.code())
}

/// The root takes one token for each word, and gives it back by adding -1.
#[tt_kernel::program(buffers(words(depth = 12, width = 4)), allow(TT0501))]
mod tokens {
    use tt_kernel::prelude::*;

    #[reader(when = core.x > 0)]
    fn give(noc: Noc0, mut words: Scratch<Row<U32>>, full: Semaphore) {
        let root = noc.locate(Core::new(0, 0));
        for item in 0..6 {
            let word = 6 * (noc.here().x - 1) + item;
            noc.fill(&mut words[word], item);
            noc.write(&words[word], words[word].on(root));
            noc.write_barrier();
            noc.increment(full, root, 1);
        }
        noc.atomic_barrier();
    }

    #[reader(when = core.x == 0)]
    fn take(noc: Noc0, words: Scratch<Row<U32>>, full: Semaphore, settles: bool, ahead: u32) {
        for item in 0..6 - ahead {
            full.wait_min(1);
            let _word = words[item + ahead].load(0);
            noc.increment(full, noc.locate(noc.here()), u32::MAX);
            if settles {
                noc.atomic_barrier();
            }
        }
        noc.atomic_barrier();
    }
}

#[test]
fn a_token_that_is_taken_proves_one_item_of_one_sender() {
    let tokens =
        |senders: u32, settles, ahead| verdict(tokens::Args { settles, ahead }.on(Cores::grid(1 + senders, 1)));
    assert_eq!(tokens(1, true, 0), Ok(()));
    assert_eq!(tokens(1, true, 1), Err(Code::DataRace));
    assert_eq!(tokens(1, false, 0), Err(Code::DataRace));
    assert_eq!(tokens(2, true, 0), Err(Code::DataRace));
}

/// Three workers each report by adding `step`, or by setting `step`. The root starts from `from`.
#[tt_kernel::program(buffers(words(depth = 4, width = 4)), allow(TT0312))]
mod report {
    use tt_kernel::prelude::*;

    #[reader(when = core.x > 0)]
    fn work(noc: Noc0, mut words: Scratch<Row<U32>>, go: Semaphore, done: Semaphore, sets: bool, step: [u32; 4]) {
        let (me, root) = (noc.here().x, noc.locate(Core::new(0, 0)));
        go.wait_eq(1);
        noc.fill(&mut words[me], me);
        noc.write(&words[me], words[me].on(root));
        noc.write_barrier();
        if sets {
            noc.set(done, root, step[me as usize])
        } else {
            noc.increment(done, root, step[me as usize])
        }
        noc.write_barrier();
        noc.atomic_barrier();
    }

    #[reader(when = core.x == 0)]
    fn collect(noc: Noc0, words: Scratch<Row<U32>>, go: Semaphore, done: Semaphore, from: u32, until: u32, looks: u32) {
        done.set(from);
        noc.multicast_set(go, noc.cover(Cores::row(0, 1..4)), 1);
        noc.write_barrier();
        if looks > 0 {
            done.wait_eq(until);
        }
        for word in 1..looks {
            let _word = words[word].load(0);
        }
    }
}

fn report(sets: bool, step: [u32; 4], [from, until]: [u32; 2], looks: u32) -> Result<(), Code> {
    verdict(report::Args { sets, step, from, until, looks }.on(Cores::grid(4, 1)))
}

#[test]
fn a_countdown_proves_all_senders_only_at_its_end() {
    assert_eq!(report(false, [u32::MAX; 4], [3, 0], 4), Ok(()));
    assert_eq!(report(false, [1; 4], [u32::MAX - 2, 0], 4), Ok(()));
    assert_eq!(report(false, [u32::MAX; 4], [3, 1], 1), Err(Code::SemaphoreRace));
}

#[test]
fn sets_of_one_value_do_not_race_and_prove_none_of_their_senders() {
    assert_eq!(report(true, [1; 4], [0, 1], 1), Ok(()));
    assert_eq!(report(true, [1; 4], [0, 1], 2), Err(Code::DataRace));
    assert_eq!(report(true, [0, 1, 1, 2], [0, 1], 1), Err(Code::SemaphoreRace));
}

#[test]
fn the_order_of_changes_does_not_matter_to_a_semaphore_that_nobody_waits_for() {
    assert_eq!(report(true, [0, 1, 2, 3], [0, 1], 0), Ok(()));
}

#[tt_kernel::program]
mod tally {
    use tt_kernel::prelude::*;

    #[reader]
    fn count(noc: Noc0, items: u32, done: Semaphore, step: Semaphore) {
        if noc.here().x == 0 {
            for n in 0..7 * items {
                done.wait_min(n + 1);
                step.wait_min(n / 7 + 1);
            }
        } else {
            for n in 0..items {
                noc.increment(done, noc.locate(Core::new(0, 0)), 1);
                if noc.here().x == 1 {
                    noc.set(step, noc.locate(Core::new(0, 0)), n + 1);
                }
            }
            noc.write_barrier();
            noc.atomic_barrier();
        }
    }
}

#[test]
fn a_count_can_be_followed_through_twenty_thousand_signals() {
    let report = n150().run(tally::Args { items: 3000 }.on(Cores::grid(8, 1))).unwrap();
    assert!(report.cycles() > 21_000);
}

/// Core 0 is released by core 3, which has sent it data, or by core 1. Core 1 is released by core 0, or by core 2.
#[tt_kernel::program(buffers(word(depth = 1, width = 4)))]
mod detour {
    use tt_kernel::prelude::*;

    #[reader]
    fn relay(noc: Noc0, interferes: bool, mut word: Scratch<Row<U32>>, go: Semaphore) {
        let at = noc.here().x;
        let next = noc.locate(Core::new(u32::from(at % 2 == 0), 0));
        match at {
            0 => {
                go.wait_min(1);
                dprint!("{}", word[0].load(0));
            }
            1 => go.wait_min(1),
            2 => {
                for round in 0..2000 {
                    noc.store(&mut word[0], 0, round);
                }
            }
            _ => {
                noc.fill(&mut word[0], 7);
                noc.write(&word[0], word[0].on(next));
                noc.write_barrier();
            }
        }
        if at != 2 || interferes {
            noc.increment(go, next, 1);
        }
        noc.atomic_barrier();
    }
}

#[test]
fn a_late_signal_undoes_what_a_chain_of_waits_proved() {
    assert_eq!(verdict(detour::Args { interferes: false }.on(Cores::grid(4, 1))), Ok(()));
    assert_eq!(verdict(detour::Args { interferes: true }.on(Cores::grid(4, 1))), Err(Code::DataRace));
}

/// The other cores each write a tile to the first, which adds to it.
#[tt_kernel::program(buffers(part = 1, ready = 1, sum = 1))]
mod add_to_sent {
    use tt_kernel::prelude::*;

    #[reader(when = core.x > 0)]
    fn send(noc: Noc0, mut part: Scratch<Bf16>, mut sum: Producer<Bf16>, done: Semaphore) {
        let root = noc.locate(Core::new(0, 0));
        let mut slot = sum.reserve(1);
        noc.fill(&mut part[0], 2.0);
        noc.write(&part[0], slot[0].on(root));
        noc.write_barrier();
        noc.increment(done, root, 1);
        noc.atomic_barrier();
        slot.truncate(0);
        slot.push();
    }

    #[compute(when = core.x == 0)]
    fn add(mut regs: DstRegs, mut ready: Consumer<Bf16>, mut sum: Producer<Bf16>) {
        let (tile, mut slot, dst) = (ready.wait(1), sum.reserve(1), regs.acquire());
        dst[0].copy(&tile[0]);
        let dst = dst.commit();
        dst[0].pack_add(&mut slot[0]);
        dst.release();
        slot.push();
        tile.pop();
    }

    #[writer(when = core.x == 0)]
    fn start(noc: Noc1, senders: u32, mut ready: Producer<Bf16>, mut sum: Consumer<Bf16>, done: Semaphore) {
        done.wait_min(senders);
        let mut tile = ready.reserve(1);
        noc.fill(&mut tile[0], 1.0);
        tile.push();
        sum.wait(1).pop();
    }
}

#[test]
fn adding_to_a_page_reads_it() {
    assert_eq!(verdict(add_to_sent::Args { senders: 1 }.on(Cores::grid(2, 1))), Ok(()));
    assert_eq!(verdict(add_to_sent::Args { senders: 2 }.on(Cores::grid(3, 1))), Err(Code::DataRace));
}

/// In each round the first core waits for either of two others, and releases both.
#[tt_kernel::program]
mod either {
    use tt_kernel::prelude::*;

    #[reader]
    fn play(noc: Noc0, rounds: u32, asked: Semaphore, answered: Semaphore) {
        for round in 1..=rounds {
            if noc.here().x == 0 {
                asked.wait_min(round);
                noc.increment(answered, noc.locate(Core::new(1, 0)), 1);
                noc.increment(answered, noc.locate(Core::new(2, 0)), 1);
            } else {
                noc.increment(asked, noc.locate(Core::new(0, 0)), 1);
                answered.wait_min(round);
            }
        }
        noc.atomic_barrier();
    }
}

#[test]
fn many_rounds_of_contested_waits_settle() {
    assert_eq!(verdict(either::Args { rounds: 1000 }.on(Cores::grid(3, 1))), Ok(()));
}
