//! Multicasts over different rectangles, held paths, idle cores, and the cursors and shards of other cores.

use tt_runtime::{Bf16, Code, Core, Cores, DataFormat, Placement, Sharding};

use crate::judge::{judge, n150, numbers, refused};
use crate::snapshot::assert_report;

/// Core 0 sends a word to the first `data` cores, and then a flag to the first `flag`.
#[tt_kernel::program(buffers(word(depth = 1, width = 4)), allow(TT0501))]
mod announce {
    use tt_kernel::prelude::*;

    #[reader]
    fn pass(noc: Noc0, mut word: Scratch<Row<U32>>, sent: Semaphore, data: u32, flag: u32, waits: bool) {
        if noc.here().x == 0 {
            noc.fill(&mut word, 7);
            if data == 0 {
                noc.write(&word[0], word[0].on(noc.locate(Core::new(1, 0))));
            }
            noc.multicast(&word, noc.cover(Cores::row(0, 0..data)));
            if waits {
                noc.write_barrier()
            } else {
                noc.flush()
            }
            noc.multicast_set(sent, noc.cover(Cores::row(0, 0..flag)), 1);
            noc.write_barrier();
        } else if noc.here().x == 1 {
            sent.wait_eq(1);
            let _word = word[0].load(0);
        }
    }
}

#[test]
fn a_flag_follows_data_only_over_the_same_rectangle() {
    let launch = |data, flag, waits| announce::Args { data, flag, waits }.on(Cores::grid(4, 1));
    judge(&n150(), launch(3, 3, false)).unwrap();
    for (data, flag) in [(3, 4), (4, 2), (0, 2)] {
        refused(&n150(), launch(data, flag, false), Code::DataRace);
        judge(&n150(), launch(data, flag, true)).unwrap();
    }
}

/// Between a linked multicast and its flag, the sender waits for a semaphore, for a page, or for nothing.
#[tt_kernel::program(buffers(word(depth = 1, width = 4), token = 1), allow(TT0410))]
mod held {
    use tt_kernel::prelude::*;

    #[reader(when = core.x == 0)]
    fn send(noc: Noc0, mut word: Scratch<Row<U32>>, mut token: Consumer<Bf16>, sent: Semaphore, waits: u32) {
        let row = noc.cover(Cores::row(0, 0..2));
        let mut page = token.wait(u32::from(waits != 2));
        noc.fill(&mut word, 7);
        noc.multicast_linked(&word, row);
        page.grow_to(1);
        if waits == 1 {
            sent.wait_min(0);
        }
        noc.multicast_set(sent, row, 1);
        noc.write_barrier();
        page.pop();
    }

    #[writer(when = core.x == 0)]
    fn give(mut token: Producer<Bf16>) {
        token.reserve(1).push();
    }
}

#[test]
fn a_kernel_does_not_wait_while_it_holds_a_path() {
    let launch = |waits| held::Args { waits }.on(Cores::grid(2, 1));
    judge(&n150(), launch(0)).unwrap();
    assert_report("held_path", &refused(&n150(), launch(1), Code::OpenLink));
    refused(&n150(), launch(2), Code::OpenLink);
}

/// Cores 0 and 1 multicast at once to cores 2 and 3, and core 3 `looks` once both have said that they are done.
#[tt_kernel::program(buffers(word(depth = 1, width = 4)), allow(TT0501))]
mod overwritten {
    use tt_kernel::prelude::*;

    #[reader]
    fn pass(noc: Noc0, mut word: Scratch<Row<U32>>, done: Semaphore, looks: bool, clears: bool) {
        if noc.here().x < 2 {
            noc.fill(&mut word, noc.here().x);
            noc.multicast(&word, noc.cover(Cores::row(0, 2..4)));
            noc.write_barrier();
            noc.increment(done, noc.locate(Core::new(3, 0)), 1);
            noc.atomic_barrier();
        } else if noc.here().x == 3 && looks {
            done.wait_eq(2);
            if clears {
                noc.fill(&mut word, 0);
            }
            let _word = word[0].load(0);
        }
    }
}

#[test]
fn two_writes_to_l1_race_only_if_something_reads_the_result() {
    let launch = |looks, clears| overwritten::Args { looks, clears }.on(Cores::grid(4, 1));
    judge(&n150(), launch(false, false)).unwrap();
    judge(&n150(), launch(true, true)).unwrap();
    refused(&n150(), launch(true, false), Code::DataRace);
}

/// Each core first passes `extra` pages through its buffer. Core 1 then gets core 0's next page, read or written.
#[tt_kernel::program(buffers(pages = 2), allow(TT0417, TT0501))]
mod exchange {
    use tt_kernel::prelude::*;

    #[reader]
    fn pass(noc: Noc0, y: Output<Bf16>, mut pages: Local<Bf16>, turn: Semaphore, extra: [u32; 2], reads: bool) {
        let me = noc.here().x;
        let other = noc.locate(Core::new(1 - me, 0));
        for _ in 0..extra[me as usize] {
            let mut page = pages.reserve(1);
            noc.fill(&mut page, -1.0);
            page.push();
            pages.wait(1).pop();
        }
        let mut page = pages.reserve(1);
        noc.fill(&mut page, 7.0 - me as f32);
        noc.increment(turn, other, 1);
        turn.wait_min(1);
        if me == 1 && reads {
            noc.read(page[0].on(other), &mut page[0]);
            noc.read_barrier();
        } else if me == 0 && !reads {
            noc.write(&page[0], page[0].on(other));
            noc.write_barrier();
        }
        noc.increment(turn, other, 1);
        turn.wait_min(2);
        page.push();
        let page = pages.wait(1);
        if me == 1 {
            noc.write(&page[0], y.page(0));
        }
        noc.write_barrier();
        noc.atomic_barrier();
        page.pop();
    }
}

#[test]
fn a_remote_page_needs_the_two_cursors_at_one_slot() {
    let (device, cores) = (&n150(), Cores::grid(2, 1));
    let y = &mut device.alloc([32, 32]).unwrap();
    for reads in [false, true] {
        for extra in [[0, 0], [1, 1], [2, 0], [1, 3]] {
            judge(device, exchange::Args { y, extra, reads }.on(cores)).unwrap();
            assert_eq!(device.download(y).unwrap(), [7.0; 1024]);
        }
        for extra in [[0, 1], [1, 0], [3, 2]] {
            refused(device, exchange::Args { y, extra, reads }.on(cores), Code::RemoteCursor);
        }
    }
}

/// Core 0 writes pages into core 1's buffer as far ahead as its credits allow. Core 1 then reads core 0's last page.
#[tt_kernel::program(buffers(pages = 3, last = 1))]
mod credits {
    use tt_kernel::prelude::*;

    #[reader]
    fn pass(
        noc: Noc0,
        y: Output<Bf16>,
        mut pages: Local<Bf16>,
        mut last: Scratch<Bf16>,
        full: Semaphore,
        free: Semaphore,
    ) {
        let me = noc.here().x;
        let other = noc.locate(Core::new(1 - me, 0));
        for item in 0..8u32 {
            let mut page = pages.reserve(1);
            if me == 0 {
                noc.fill(&mut page, item as f32);
                free.wait_min(item.saturating_sub(2));
                noc.write(&page[0], page[0].on(other));
                noc.write_barrier();
                noc.increment(full, other, 1);
            } else {
                full.wait_min(item + 1);
            }
            page.push();
            let page = pages.wait(1);
            if me == 1 {
                if item == 7 {
                    noc.read(page[0].on(other), &mut last[0]);
                    noc.read_barrier();
                }
                noc.write(if item == 7 { &last[0][..] } else { &last[0][..0] }, y.page(8).part(0..item / 7 * 1024));
                noc.write(&page[0], y.page(item));
                noc.write_barrier();
            }
            page.pop();
            noc.increment(free, other, me);
        }
        noc.atomic_barrier();
    }
}

#[test]
fn a_sender_may_run_ahead_and_a_page_may_be_read_while_it_is_popped() {
    let device = &n150();
    let y = &mut device.alloc([9 * 32, 32]).unwrap();
    judge(device, credits::Args { y }.on(Cores::grid(2, 1))).unwrap();
    let firsts: Vec<_> = device.download(y).unwrap().into_iter().step_by(1024).collect();
    assert_eq!(firsts, [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 7.0]);
}

#[tt_kernel::program(buffers(tiles = 2))]
mod fetch_shard {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(noc: Noc0, x: Shard<Input<Bf16>>, y: Output<Bf16>, mut tiles: Scratch<Bf16>, form: u32) {
        let holder = noc.locate(Core::new(0, 0));
        match form {
            0 => noc.read(x[0..2].on(holder), &mut tiles),
            1 => noc.read(x.on(holder), &mut tiles),
            2 => noc.read(x[..].on(holder), &mut tiles),
            3 => {
                noc.read(x[0].on(holder), &mut tiles[0]);
                noc.read(x[1].on(holder), &mut tiles[1]);
            }
            4 => noc.read(x[2].on(holder), &mut tiles[0]),
            _ => noc.read(x[0].on(noc.locate(noc.here())), &mut tiles[0]),
        }
        noc.read_barrier();
        noc.write(&tiles[0], y.page(0));
        noc.write(&tiles[1], y.page(1));
        noc.write_barrier();
    }
}

#[test]
fn a_core_with_no_shard_reads_that_of_another() {
    let (device, values, core) = (&n150(), numbers(2048), Core::new(1, 0));
    let x = &device.upload_to::<Bf16>(&values, [32, 64], Sharding::height(Cores::grid(1, 1))).unwrap();
    for form in 0..4 {
        let y = &mut device.alloc([32, 64]).unwrap();
        judge(device, fetch_shard::Args { x, y, form }.on(core)).unwrap();
        assert_eq!(device.download(y).unwrap(), values);
    }
    let y = &mut device.alloc([32, 64]).unwrap();
    refused(device, fetch_shard::Args { x, y, form: 4 }.on(core), Code::OutOfBounds);
    refused(device, fetch_shard::Args { x, y, form: 5 }.on(core), Code::MissingOnCore);
}

#[tt_kernel::program(buffers(tiles = 2))]
mod fill_shards {
    use tt_kernel::prelude::*;

    #[reader(when = core.x == 2)]
    fn send(noc: Noc0, mut y: Shard<Output<Bf16>>, mut tiles: Scratch<Bf16>) {
        noc.fill(&mut tiles, 3.0);
        noc.multicast_into(&tiles, &mut y, noc.cover(Cores::grid(2, 1)));
        noc.write_barrier();
    }
}

#[test]
fn a_core_with_no_shard_multicasts_into_those_of_others() {
    let device = &n150();
    let y = &mut device.alloc_as::<Bf16>(DataFormat::Bf16, [64, 64], Sharding::height(Cores::grid(2, 1))).unwrap();
    judge(device, fill_shards::Args { y }.on(Cores::grid(3, 1))).unwrap();
    assert_eq!(device.download(y).unwrap(), [3.0; 64 * 64]);
}

/// Core 0 writes page 1 of `m`, and sets a flag on core 1, which reads the page.
#[tt_kernel::program(buffers(tile = 1))]
mod through_tensor {
    use tt_kernel::prelude::*;

    #[reader]
    fn pass(noc: Noc0, m: InOut<Bf16>, mut tile: Scratch<Bf16>, sent: Semaphore) {
        if noc.here().x == 0 {
            noc.fill(&mut tile[0], 1.0);
            noc.write(&tile[0], m.page(1));
            noc.set(sent, noc.locate(Core::new(1, 0)), 1);
            noc.write_barrier();
        } else {
            sent.wait_eq(1);
            noc.read(m.page(1), &mut tile[0]);
            noc.read_barrier();
        }
    }
}

#[test]
fn a_flag_follows_a_page_of_a_shard_but_not_of_interleaved_l1() {
    let (device, cores) = (&n150(), Cores::grid(2, 1));
    let m = &mut device.upload_to::<Bf16>(&numbers(2048), [64, 32], Sharding::height(cores)).unwrap();
    judge(device, through_tensor::Args { m }.on(cores)).unwrap();
    let m = &mut device.upload_to::<Bf16>(&numbers(2048), [64, 32], Placement::L1).unwrap();
    refused(device, through_tensor::Args { m }.on(cores), Code::DataRace);
}
