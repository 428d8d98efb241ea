//! Transfers that are not waited for, or waited for in the wrong way.

use tt_runtime::{Code, Cores};

use crate::judge::{judge, n150, numbers, refused};
use crate::mistake::source;

/// Copies four tiles and a tile of zeros on the first core, which then tells the second.
#[tt_kernel::program(buffers(a = 4))]
mod copy_and_tell {
    use tt_kernel::prelude::*;

    #[reader(when = core.x == 0)]
    fn read(noc: Noc0, x: Input<Bf16>, mut a: Producer<Bf16>) {
        let mut block = a.reserve(4);
        for i in 0..4 {
            noc.read(x.page(i), &mut block[i]);
        }
        noc.read_barrier(); // of the block
        block.push();

        let mut zeros = a.reserve(1);
        noc.zero(&mut zeros[0]);
        noc.read_barrier(); // of the zeros
        zeros.push();
    }

    #[writer(when = core.x == 0)]
    fn write(noc: Noc1, z: Output<Bf16>, mut a: Consumer<Bf16>, done: Semaphore) {
        for page in 0..5 {
            let tile = a.wait(1);
            noc.write(&tile[0], z.page(page));
            noc.flush();
            tile.pop();
        }
        noc.write_barrier();
        noc.increment(done, noc.locate(Core::new(1, 0)), 1);
        noc.atomic_barrier();
    }

    #[reader(when = core.x == 1)]
    fn listen(done: Semaphore) {
        done.wait_eq(1);
    }
}

#[test]
fn k12_a_push_before_the_read_barrier() {
    let (device, values) = (n150(), numbers(4096));
    let (x, z) = (&device.upload(&values, [128, 32]).unwrap(), &mut device.alloc([160, 32]).unwrap());
    judge(&device, copy_and_tell::Args { x, z }.on(Cores::grid(2, 1))).unwrap();
    assert_eq!(device.download(z).unwrap(), [values, vec![0.0; 1024]].concat());

    let barrier = "noc.read_barrier(); // of the block";
    source!(copy_and_tell).edit(barrier, "").fails_flow(Code::ReadInFlight);
    source!(copy_and_tell).edit(barrier, "noc.transaction(1).read_barrier();").fails_flow(Code::ReadInFlight);
    source!(copy_and_tell).edit(barrier, "block[3].load(0); noc.read_barrier();").fails_program(Code::ReadInFlight);
    source!(copy_and_tell).edit(barrier, "if x.pages() > 4 { noc.read_barrier(); }").fails_program(Code::ReadInFlight);
}

#[test]
fn k13_the_barrier_of_another_kind_of_transfer() {
    for wrong in ["noc.write_barrier();", "noc.flush();", "noc.atomic_barrier();"] {
        source!(copy_and_tell).edit("noc.read_barrier(); // of the zeros", wrong).fails_flow(Code::ReadInFlight);
    }
    source!(copy_and_tell).edit("noc.flush();", "noc.read_barrier();").fails_flow(Code::SourceInFlight);
}

#[test]
fn k14_an_exit_with_transfers_in_flight() {
    source!(copy_and_tell).edit("noc.atomic_barrier();", "noc.write_barrier();").fails_flow(Code::ExitInFlight);
    source!(copy_and_tell).edit("noc.write_barrier();", "").fails_flow(Code::ExitInFlight);
    let early_return = "if z.pages() == 5 { return; } noc.atomic_barrier();";
    source!(copy_and_tell).edit("noc.atomic_barrier();", early_return).fails_flow(Code::ExitInFlight);
}

/// The first core multicasts a word and then a flag, and clears its own word. Each core writes out what it holds.
#[tt_kernel::program(buffers(word(depth = 1, width = 8)))]
mod announce {
    use tt_kernel::prelude::*;

    #[writer]
    fn announce(noc: Noc1, z: Output<Row<U32>>, mut word: Scratch<Row<U32>>, sent: Semaphore) {
        if noc.here().x == 0 {
            let row = noc.cover(Cores::row(0, 0..4));
            noc.fill(&mut word, 1);
            noc.multicast(&word, row);
            noc.multicast_set(sent, row, 1);
            noc.flush();
            noc.fill(&mut word, 0);
        } else {
            sent.wait_eq(1);
        }
        noc.write(&word[0], z.page(noc.here().x));
        noc.write_barrier();
    }
}

#[test]
fn k15_a_source_changed_before_it_is_sent() {
    let device = n150();
    let z = &mut device.alloc([4, 8]).unwrap();
    judge(&device, announce::Args { z }.on(Cores::grid(4, 1))).unwrap();
    assert_eq!(device.download(z).unwrap(), [[0; 8], [1; 8], [1; 8], [1; 8]].concat());

    let unflushed = source!(announce).edit("noc.flush();", "");
    unflushed.fails_flow(Code::SourceInFlight);
    unflushed.edit("noc.fill(&mut word, 0);", "noc.store(&mut word[0], 3, 0);").fails_flow(Code::SourceInFlight);
    unflushed
        .edit("noc.fill(&mut word, 0);", "noc.zero(&mut word); noc.read_barrier();")
        .fails_flow(Code::SourceInFlight);
    source!(copy_and_tell).edit("noc.flush();", "").fails_flow(Code::SourceInFlight);
}

#[tt_kernel::program(allow(TT0502))]
mod batches {
    use tt_kernel::prelude::*;

    #[writer(when = core.x == 0)]
    fn send(noc: Noc1, arrived: Semaphore) {
        for _ in 0..2 {
            noc.increment(arrived, noc.locate(Core::new(1, 0)), 1);
        }
        noc.atomic_barrier();
    }

    #[reader(when = core.x == 1)]
    fn receive(arrived: Semaphore, resets: bool, exact: bool) {
        for batch in 0..2 {
            if resets {
                arrived.wait_min(1);
                arrived.set(0);
            } else if exact {
                arrived.wait_eq(batch + 1);
            } else {
                arrived.wait_min(batch + 1);
            }
        }
        arrived.set(0);
    }
}

#[test]
fn k27_a_reset_that_can_erase_an_increment() {
    let launch = |resets, exact| batches::Args { resets, exact }.on(Cores::grid(2, 1));
    judge(&n150(), launch(false, false)).unwrap();
    refused(&n150(), launch(true, false), Code::SemaphoreRace);
    refused(&n150(), launch(false, true), Code::SemaphoreRace);
}
