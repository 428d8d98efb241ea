//! What virtual channels and loopback do to order and to time.

use tt_runtime::{Code, Core, Cores, Launch};

use crate::judge::{judge, n150};

#[track_caller]
fn verdict(launch: Launch<'_>) -> Result<(), Code> {
    judge(&n150(), launch).map_err(|error| error.code())
}

/// Two writes to one row, and then a flag.
#[tt_kernel::program(buffers(rows(depth = 3, width = 4)), allow(TT0501))]
#[requires(launch == Cores::grid(2, 1))]
mod hand_over {
    use tt_kernel::prelude::*;

    #[reader(when = core.x == 0)]
    fn send(noc: Noc0, mut rows: Scratch<Row<U32>>, came: Semaphore, channels: [u32; 3], waits: bool) {
        let next = noc.locate(Core::new(1, 0));
        for row in 0..2 {
            noc.fill(&mut rows[row], row);
            noc.virtual_channel(channels[row as usize]).write(&rows[row], rows[2].on(next));
            if waits {
                noc.write_barrier();
            }
        }
        noc.virtual_channel(channels[2]).set(came, next, 1);
        noc.write_barrier();
    }

    #[reader(when = core.x == 1)]
    fn receive(rows: Scratch<Row<U32>>, came: Semaphore) {
        came.wait_eq(1);
        assert!(rows[2].load(0) == 1);
    }
}

#[test]
fn only_writes_on_one_channel_stay_in_order() {
    let hand_over = |channels, waits| verdict(hand_over::Args { channels, waits }.on(Cores::grid(2, 1)));
    for channel in 0..4 {
        assert_eq!(hand_over([channel; 3], false), Ok(()));
    }
    for channels in [[2, 2, 1], [1, 1, 0], [3, 1, 1]] {
        assert_eq!(hand_over(channels, false), Err(Code::DataRace));
        assert_eq!(hand_over(channels, true), Ok(()));
    }
    assert_eq!(hand_over([4, 1, 1], true), Err(Code::OutOfBounds));
}

/// Core (0, 0) streams along a row. Core (1, 0) writes one row over the same links, again and again.
#[tt_kernel::program(buffers(bulk = 64, word(depth = 1, width = 4)))]
#[requires(launch == Cores::grid(4, 1), channel < 4)]
mod share_links {
    use tt_kernel::prelude::*;

    #[reader(when = core.x == 0)]
    fn stream(noc: Noc0, bulk: Scratch<Bf16>) {
        noc.write(&bulk[..], bulk[..].on(noc.locate(Core::new(3, 0))));
        noc.write_barrier();
    }

    #[reader(when = core.x == 1)]
    fn ping(noc: Noc0, mut word: Scratch<Row<U32>>, channel: u32) {
        for _ in 0..40 {
            noc.fill(&mut word[0], 1);
            noc.virtual_channel(channel).write(&word[0], word[0].on(noc.locate(Core::new(2, 0))));
            noc.write_barrier();
        }
    }
}

#[test]
fn a_write_takes_turns_with_a_stream_on_its_channel_and_passes_one_on_another() {
    let cycles = |channel| n150().run(share_links::Args { channel }.on(Cores::grid(4, 1))).unwrap().cycles();
    // The stream has 16 packets of 257 cycles. A word waits for the rest of one, and never for them all.
    let waited = cycles(1) - cycles(0);
    assert!((16 * 30..16 * 257 / 2).contains(&waited), "{waited}");
}

/// The sender uses its own copy of a multicast after a flag that came back to it, or that it set itself.
#[tt_kernel::program(buffers(rows(depth = 1, width = 4), own(depth = 1, width = 4)), allow(TT0202, TT0401, TT0410))]
#[requires(launch.height() == 1, width == launch.width())]
mod come_back {
    use tt_kernel::prelude::*;

    #[reader]
    fn share(
        noc: Noc0,
        mut rows: Scratch<Row<U32>>,
        mut own: Scratch<Row<U32>>,
        came: Semaphore,
        width: u32,
        flag: u32,
    ) {
        if noc.here().x == 0 {
            let row = noc.cover(Cores::row(0, 0..width));
            noc.fill(&mut own[0], 5);
            noc.multicast_into_linked(&own[0], &mut rows[0], row);
            if flag == 0 {
                noc.multicast_set_all(came, row, 1);
            } else if flag == 1 {
                noc.multicast_into(&own[0], &mut rows[0], row);
                noc.multicast_set(came, row, 1);
                came.set(1);
            } else if flag == 3 {
                noc.multicast_set(came, row, 1);
            }
        }
        came.wait_eq(1);
        assert!(rows[0].load(0) == 5);
        noc.write_barrier();
    }
}

#[test]
fn a_flag_that_loops_back_tells_the_sender_of_its_own_copy() {
    let come_back = |width, flag| verdict(come_back::Args { width, flag }.on(Cores::new(0..width, 0..1)));
    for width in [1, 3] {
        assert_eq!(come_back(width, 0), Ok(()));
        assert_eq!(come_back(width, 1), Err(Code::ReadInFlight));
    }
    assert_eq!([come_back(3, 2), come_back(3, 3)], [Err(Code::OpenLink); 2]);
    assert_eq!(verdict(come_back::Args { width: 1, flag: 2 }.on(Core::new(0, 0))), Err(Code::SemaphoreDeadlock));
}
