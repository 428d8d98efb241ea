//! Races on DRAM, L1 and semaphores. They are found from what is ordered, so no schedule hides one.

use tt_runtime::{Bf16, Code, Cores, Launch, Tensor};

use crate::judge::{judge, n150, refused};
use crate::snapshot::assert_report;

/// Each core writes `len` elements of `z` from `stride` times its number, at once or when the previous core is done.
#[tt_kernel::program(buffers(tile = 1))]
mod scatter {
    use tt_kernel::prelude::*;

    #[writer]
    fn write(noc: Noc1, z: Output<Bf16>, mut tile: Scratch<Bf16>, turn: Semaphore, stride: u32, len: u32, order: u32) {
        let me = noc.here().x;
        noc.fill(&mut tile, me as f32);
        turn.wait_min(if order > 0 { me } else { 0 });
        let (page, first) = (me * stride / 1024, me * stride % 1024);
        noc.write(&tile[0][first..first + len], z.page(page).part(first..first + len));
        match order {
            1 => noc.flush(),
            _ => noc.write_barrier(),
        }
        noc.increment(turn, noc.locate(Core::new(1, 0)), 1 - me);
        noc.write_barrier();
        noc.atomic_barrier();
    }
}

const AT_ONCE: u32 = 0;
const AFTER_FLUSH: u32 = 1;
const AFTER_BARRIER: u32 = 2;

fn two_writers(z: &mut Tensor<Bf16>, stride: u32, len: u32, order: u32) -> Launch<'_> {
    scatter::Args { z, stride, len, order }.on(Cores::grid(2, 1))
}

#[test]
fn two_cores_may_write_one_page_only_in_turn_or_in_different_parts() {
    let device = n150();
    let mut z = device.alloc([32, 32]).unwrap();
    assert_report("two_writers", &refused(&device, two_writers(&mut z, 0, 1024, AT_ONCE), Code::DataRace));
    refused(&device, two_writers(&mut z, 504, 520, AT_ONCE), Code::DataRace);
    // The flag goes to a core and the data to DRAM, so a flush does not order them.
    refused(&device, two_writers(&mut z, 0, 1024, AFTER_FLUSH), Code::DataRace);

    judge(&device, two_writers(&mut z, 0, 1024, AFTER_BARRIER)).unwrap();
    assert_eq!(device.download(&z).unwrap(), [1.0; 1024]);
    judge(&device, two_writers(&mut z, 512, 512, AT_ONCE)).unwrap();
    assert_eq!(device.download(&z).unwrap(), [[0.0; 512], [1.0; 512]].concat());
}

/// Stages two tiles through scratch. The macro cannot see into an array, so it does not know when they share a page.
#[tt_kernel::program(buffers(staging = 2))]
mod staged {
    use tt_kernel::prelude::*;

    #[writer]
    fn write(noc: Noc1, z: Output<Bf16>, mut staging: Scratch<Bf16>, slots: [u32; 2], flushes: bool) {
        for page in 0..2 {
            let slot = slots[page as usize];
            noc.fill(&mut staging[slot], page as f32);
            noc.write(&staging[slot], z.page(page));
            if flushes {
                noc.flush();
            }
        }
        noc.write_barrier();
    }
}

#[test]
fn a_source_may_be_reused_only_once_it_is_sent() {
    let (device, core) = (n150(), Cores::grid(1, 1));
    let z = &mut device.alloc([64, 32]).unwrap();
    let error = refused(&device, staged::Args { z, slots: [0, 0], flushes: false }.on(core), Code::SourceInFlight);
    assert_report("source_reused", &error);
    for (slots, flushes) in [([0, 1], false), ([0, 0], true)] {
        judge(&device, staged::Args { z, slots, flushes }.on(core)).unwrap();
        assert_eq!(device.download(z).unwrap(), [[0.0; 1024], [1.0; 1024]].concat());
    }
}

/// One core sends another a word in each round, and is told when it may send the next.
#[tt_kernel::program(buffers(word(depth = 1, width = 4)), allow(TT0501, TT0502))]
mod mailbox {
    use tt_kernel::prelude::*;

    #[writer(when = core.x == 0)]
    fn send(noc: Noc1, mut word: Scratch<Row<U32>>, full: Semaphore, free: Semaphore, lands: bool, waits: bool) {
        let peer = noc.locate(Core::new(1, 0));
        for round in 0..3 {
            noc.fill(&mut word, round);
            noc.write(&word[0], word[0].on(peer));
            if lands {
                noc.write_barrier()
            } else {
                noc.flush()
            }
            noc.increment(full, peer, 1);
            noc.write_barrier();
            free.wait_min(if waits { round + 1 } else { 0 });
        }
        noc.atomic_barrier();
    }

    #[reader(when = core.x == 1)]
    fn receive(noc: Noc0, word: Scratch<Row<U32>>, full: Semaphore, free: Semaphore, resets_late: bool) {
        for _ in 0..3 {
            full.wait_min(1);
            let _value = word[0].load(0);
            if !resets_late {
                full.set(0);
            }
            noc.increment(free, noc.locate(Core::new(0, 0)), 1);
            if resets_late {
                full.set(0);
            }
        }
        noc.atomic_barrier();
    }
}

fn mail(lands: bool, waits: bool, resets_late: bool) -> Launch<'static> {
    mailbox::Args { lands, waits, resets_late }.on(Cores::grid(2, 1))
}

#[test]
fn an_increment_can_overtake_data_that_were_only_flushed() {
    judge(&n150(), mail(true, true, false)).unwrap();
    assert_report("flag_overtakes", &refused(&n150(), mail(false, true, false), Code::DataRace));
}

#[test]
fn a_reset_can_erase_an_increment_that_does_not_wait_for_it() {
    assert_report("reset_erases", &refused(&n150(), mail(true, true, true), Code::SemaphoreRace));
    refused(&n150(), mail(true, false, false), Code::SemaphoreRace);
}

/// The reader and the writer of one core share scratch, with or without a token between them.
#[tt_kernel::program(buffers(table(depth = 1, width = 4), token = 1))]
mod shared_scratch {
    use tt_kernel::prelude::*;

    #[reader]
    fn build(noc: Noc0, mut table: Scratch<Row<U32>>, mut token: Producer<Bf16>) {
        noc.fill(&mut table, 7);
        token.reserve(1).push();
    }

    #[writer]
    fn look_up(table: Scratch<Row<U32>>, mut token: Consumer<Bf16>, waits: bool) {
        let mut ready = token.wait(waits as u32);
        let _entry = table[0].load(0);
        ready.grow_to(1);
        ready.pop();
    }
}

#[test]
fn the_kernels_of_one_core_race_unless_a_buffer_orders_them() {
    judge(&n150(), shared_scratch::Args { waits: true }.on(Cores::grid(2, 2))).unwrap();
    refused(&n150(), shared_scratch::Args { waits: false }.on(Cores::grid(2, 2)), Code::DataRace);
}

/// Each core adds 1 to its tile of `x`, which it takes from its own page or from its neighbour's.
#[tt_kernel::program(buffers(tile = 1))]
mod in_place {
    use tt_kernel::prelude::*;

    #[reader]
    fn update(noc: Noc0, x: InOut<Bf16>, mut tile: Scratch<Bf16>, shift: u32) {
        noc.read(x.page((noc.here().x + shift) % x.pages()), &mut tile[0]);
        noc.read_barrier();
        let value = tile[0].load(0) + 1.0;
        noc.fill(&mut tile, value);
        noc.write(&tile[0], x.page(noc.here().x));
        noc.write_barrier();
    }
}

#[test]
fn a_read_races_with_another_cores_write_and_the_failed_launch_changes_nothing() {
    let (device, cores) = (n150(), Cores::grid(4, 1));
    let x = &mut device.upload(&[1.0; 4096], [128, 32]).unwrap();
    let free = device.free_dram_bytes();
    refused(&device, in_place::Args { x, shift: 1 }.on(cores), Code::DataRace);
    assert_eq!((device.download(x).unwrap(), device.free_dram_bytes()), (vec![1.0; 4096], free));
    device.run(in_place::Args { x, shift: 0 }.on(cores)).unwrap();
    assert_eq!(device.download(x).unwrap(), [2.0; 4096]);
}
