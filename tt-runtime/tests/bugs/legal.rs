//! Patterns of production kernels that a strict checker would refuse, or what they are written as.

use tt_runtime::{Code, Core, Cores};

use crate::judge::{judge, n150, numbers, refused};

/// Gives `4 * x`: a tile is copied into the kernel's own buffer, doubled there in place, popped, and added to again.
#[tt_kernel::program(buffers(a = 2, turns = 2, partial = 1, c = 1))]
mod quadruple {
    use tt_kernel::prelude::*;

    #[device]
    fn add(regs: &mut DstRegs, tile: &Front<Bf16>, to: &mut Back<Bf16>, onto: bool) {
        let dst = regs.acquire();
        dst[0].copy(tile);
        let dst = dst.commit();
        if onto {
            dst[0].pack_add(to);
        } else {
            dst[0].pack(to);
        }
        dst.release();
    }

    #[reader]
    fn read(noc: Noc0, x: Input<Bf16>, tiles: u32, mut a: Producer<Bf16>) {
        for page in 0..tiles {
            let mut room = a.reserve(2);
            noc.read(x.page(page), &mut room[0]);
            noc.read_barrier();
            room.truncate(1);
            room.push();
        }
    }

    #[compute]
    fn sum(
        mut regs: DstRegs,
        tiles: u32,
        mut a: Consumer<Bf16>,
        mut turns: Local<Bf16>,
        mut partial: Local<Bf16>,
        mut c: Producer<Bf16>,
    ) {
        for _ in 0..tiles {
            let (tile, mut first) = (a.wait(1), turns.reserve(1));
            add(&mut regs, &tile[0], &mut first[0], false);
            first.push();
            tile.pop();

            let (old, mut new) = (turns.consumer.wait(1), turns.producer.reserve(1));
            add(&mut regs, &old[0], &mut new[0], false);
            add(&mut regs, &old[0], &mut new[0], true);
            old.pop();
            new.push();

            let (doubled, mut sum) = (turns.wait(1), partial.reserve(1));
            add(&mut regs, &doubled[0], &mut sum[0], false);
            sum.push();
            partial.wait(1).pop();
            let mut popped = partial.reserve(1);
            popped.keep();
            add(&mut regs, &doubled[0], &mut popped[0], true);
            popped.push();
            doubled.pop();

            let (sum, mut out) = (partial.wait(1), c.reserve(1));
            add(&mut regs, &sum[0], &mut out[0], false);
            sum.pop();
            out.push();
        }
    }

    #[writer]
    fn write(noc: Noc1, z: Output<Bf16>, tiles: u32, mut c: Consumer<Bf16>) {
        for page in 0..tiles {
            let tile = c.wait(1);
            noc.write(&tile[0], z.page(page));
            noc.write_barrier();
            tile.pop();
        }
    }
}

#[test]
fn reserving_ahead_updating_in_place_alternating_math_and_pack_and_adding_to_a_popped_page() {
    let (device, values) = (n150(), numbers(3072));
    let (x, z) = (&device.upload(&values, [96, 32]).unwrap(), &mut device.alloc([96, 32]).unwrap());
    judge(&device, quadruple::Args { x, z, tiles: 3 }.on(Core::new(0, 0))).unwrap();
    assert_eq!(device.download(z).unwrap(), values.iter().map(|value| 4.0 * value).collect::<Vec<_>>());
}

/// Two kernels look at one table, which nobody pops. `word` has a consumer of its own on each core.
#[tt_kernel::program(buffers(table(depth = 1, width = 8), word(depth = 1, width = 8)))]
mod observers {
    use tt_kernel::prelude::*;

    #[reader]
    fn build(noc: Noc0, mut table: Scratch<Row<U32>>, mut word: Producer<Row<U32>>) {
        noc.fill(&mut table, 10);
        let mut next = word.reserve(1);
        noc.fill(&mut next, table[0].load(0) + 1);
        next.push();
    }

    #[writer(when = core.x == 0)]
    fn show_word(noc: Noc1, z: Output<Row<U32>>, mut word: Consumer<Row<U32>>) {
        let mut look = word.wait(1);
        noc.write(&look[0], z.page(0));
        noc.write_barrier();
        look.truncate(0);
        look.pop();
        word.wait(1).pop();
    }

    #[writer(when = core.x > 0)]
    fn show_table(noc: Noc1, z: Output<Row<U32>>, table: Scratch<Row<U32>>, mut word: Consumer<Row<U32>>) {
        word.wait(1).pop();
        noc.write(&table[0], z.page(1));
        noc.write_barrier();
    }
}

#[test]
fn scratch_that_is_never_popped_consumers_on_different_cores_and_several_observers() {
    let device = n150();
    let z = &mut device.alloc([2, 8]).unwrap();
    judge(&device, observers::Args { z }.on(Cores::grid(2, 1))).unwrap();
    assert_eq!(device.download(z).unwrap(), [[11; 8], [10; 8]].concat());
}

/// Core 6 of a row of eight signals the cores from 7 round the edge to 1.
#[tt_kernel::program(allow(TT0312))]
mod round_the_edge {
    use tt_kernel::prelude::*;

    #[reader]
    fn signal(noc: Noc0, sent: Semaphore, first: Span, second: Span) {
        let x = noc.here().x;
        if x == 6 {
            noc.multicast_set(sent, noc.cover(Cores::row(0, first.start..first.end)), 1);
            noc.multicast_set(sent, noc.cover(Cores::row(0, second.start..second.end)), 1);
            noc.write_barrier();
        } else {
            sent.wait_eq(u32::from(x == 7 || x <= 1));
        }
    }
}

#[test]
fn a_multicast_that_wraps_round_the_torus_is_two() {
    let span = |[start, end]: [u32; 2]| tt_runtime::Span::new(start, end).into();
    let launch =
        |first, second| round_the_edge::Args { first: span(first), second: span(second) }.on(Cores::grid(8, 1));
    judge(&n150(), launch([7, 8], [0, 2])).unwrap();
    refused(&n150(), launch([7, 2], [0, 0]), Code::OffGrid);
}
