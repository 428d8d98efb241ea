//! Loads of a semaphore, and waits for one field of it.

use tt_runtime::{Code, Cores, Launch, Row, U32};

use crate::judge::{judge, n150, refused};

#[track_caller]
fn verdict(launch: Launch<'_>) -> Result<(), Code> {
    judge(&n150(), launch).map_err(|error| error.code())
}

/// Each other core adds its column. The first waits for `wanted`, and stores what it then loads.
#[tt_kernel::program(buffers(word(depth = 1, width = 4)), allow(TT0502))]
mod sum {
    use tt_kernel::prelude::*;

    #[reader(when = core.x > 0)]
    fn add(noc: Noc0, mut word: Scratch<Row<U32>>, total: Semaphore, slowness: u32) {
        for _ in 0..(noc.here().x - 1) * slowness {
            noc.fill(&mut word[0], 0);
        }
        noc.increment(total, noc.locate(Core::new(0, 0)), noc.here().x);
        noc.atomic_barrier();
    }

    #[reader(when = core.x == 0)]
    fn look(noc: Noc0, y: Output<Row<U32>>, mut word: Scratch<Row<U32>>, total: Semaphore, wanted: u32, delay: u32) {
        total.wait_min(wanted);
        for _ in 0..delay {
            noc.fill(&mut word[0], 0);
        }
        noc.fill(&mut word[0], total.load());
        noc.write(&word[0], y.page(0));
        noc.write_barrier();
    }
}

#[test]
fn a_load_is_a_race_unless_every_signal_is_sure_to_have_landed() {
    let device = n150();
    let mut y = device.alloc::<Row<U32>>([1, 4]).unwrap();
    // The last increment lands about when the load runs, long after it, or long before it.
    for (slowness, delay) in [(0, 0), (5000, 0), (0, 5000)] {
        judge(&device, sum::Args { y: &mut y, wanted: 6, slowness, delay }.on(Cores::grid(4, 1))).unwrap();
        assert_eq!(device.download(&y).unwrap(), [6; 4]);
        for wanted in [0, 1, 5] {
            let launch = sum::Args { y: &mut y, wanted, slowness, delay }.on(Cores::grid(4, 1));
            let error = refused(&device, launch, Code::SemaphoreRace).to_string();
            assert!(error.contains("what a `load` gives depends on when a signal lands"), "{error}");
        }
    }
}

/// A flag whose value says what to do. The sender may set it again, with or without waiting for an answer.
#[tt_kernel::program(allow(TT0502))]
#[requires(launch.height() == 1, launch.width() > 1)]
mod flag {
    use tt_kernel::prelude::*;

    #[reader(when = core.x > 0)]
    fn tell(noc: Noc0, order: Semaphore, heard: Semaphore, again: u32, waits: bool) {
        let listener = noc.locate(Core::new(0, 0));
        noc.set(order, listener, 7);
        if noc.here().x == 1 {
            heard.wait_min(u32::from(waits));
            noc.set(order, listener, again);
        }
        noc.write_barrier();
    }

    #[reader(when = core.x == 0)]
    fn listen(noc: Noc0, order: Semaphore, heard: Semaphore) {
        order.wait_min(1);
        assert!(order.load() >= 7);
        noc.increment(heard, noc.locate(Core::new(1, 0)), 1);
        noc.atomic_barrier();
    }
}

#[test]
fn a_set_races_with_a_load_only_if_it_changes_the_value() {
    let flag = |again, waits, cores| verdict(flag::Args { again, waits }.on(Cores::grid(cores, 1)));
    assert_eq!(flag(9, true, 2), Ok(()));
    assert_eq!(flag(9, false, 2), Err(Code::SemaphoreRace));
    assert_eq!(flag(7, false, 2), Ok(()));
    assert_eq!(flag(7, false, 3), Ok(()));
}

/// Each other core sends a word, and adds its amount. The first waits for bits 4 to 7, and loads core `from`'s word.
#[tt_kernel::program(buffers(inbox(depth = 4, width = 4)), allow(TT0312, TT0401, TT0501, TT0502))]
mod counters {
    use tt_kernel::prelude::*;

    #[reader(when = core.x > 0)]
    fn report(noc: Noc0, mut inbox: Scratch<Row<U32>>, arrived: Semaphore, amounts: [u32; 3], slow: u32) {
        let me = noc.here().x;
        let root = noc.locate(Core::new(0, 0));
        for _ in 0..if me == slow { 3000 } else { 1 } {
            noc.fill(&mut inbox[me], me);
        }
        noc.write(&inbox[me], inbox[me].on(root));
        noc.write_barrier();
        noc.increment(arrived, root, amounts[me as usize - 1]);
        noc.atomic_barrier();
    }

    #[reader(when = core.x == 0)]
    fn collect(inbox: Scratch<Row<U32>>, arrived: Semaphore, wanted: u32, from: u32) {
        arrived.wait_field(4..8, wanted);
        assert!(inbox[from].load(0) == from);
    }
}

/// The verdict, which is the same whichever core is late.
#[track_caller]
fn counters(amounts: [u32; 3], wanted: u32, from: u32) -> Result<(), Code> {
    let verdicts =
        [0, 1, 2, 3].map(|slow| verdict(counters::Args { amounts, slow, wanted, from }.on(Cores::grid(4, 1))));
    assert_eq!(verdicts, [verdicts[0]; 4]);
    verdicts[0]
}

#[test]
fn a_wait_for_a_field_orders_only_the_senders_that_it_needs() {
    assert_eq!(counters([1, 16, 256], 1, 2), Ok(()));
    assert_eq!(counters([1, 16, 256], 1, 1), Err(Code::DataRace));
    assert_eq!(counters([1, 16, 256], 1, 3), Err(Code::DataRace));
    assert_eq!(counters([16, 16, 256], 2, 1), Ok(()));
    assert_eq!(counters([16, 16, 256], 1, 1), Err(Code::DataRace));
}

#[test]
fn a_field_that_never_fills_is_a_deadlock_however_large_the_word() {
    let launch = counters::Args { amounts: [1, 16, 256], slow: 0, wanted: 2, from: 2 }.on(Cores::grid(4, 1));
    let error = refused(&n150(), launch, Code::SemaphoreDeadlock).to_string();
    assert!(error.contains("waits for the field 4..8 of `arrived` to be at least 2; it is 1"), "{error}");
}

#[test]
fn a_carry_into_or_out_of_a_field_is_refused() {
    assert_eq!(counters([7, 16, 8], 1, 2), Ok(()));
    assert_eq!(counters([8, 16, 8], 1, 2), Err(Code::SemaphoreRace));
    assert_eq!(counters([0, 0xE0, 0x10], 2, 2), Ok(()));
    assert_eq!(counters([0, 0xF0, 0x10], 2, 2), Err(Code::SemaphoreRace));
}
