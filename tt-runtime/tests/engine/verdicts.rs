//! `verify` needs shapes and no data, works for any board, and never calls the unknown safe.

use std::time::Instant;

use tt_runtime::{Board, Code, Core, Device, Verdict, split};

use crate::addresses::copy;
use crate::judge::{n150, numbers};
use crate::snapshot::assert_report;

#[test]
fn shapes_are_enough_on_every_board() {
    for board in Board::ALL {
        let device = Device::open(*board).unwrap();
        let (x, z) = (&device.alloc([1024, 1024]).unwrap(), &mut device.alloc([1024, 1024]).unwrap());
        let mut verify = |pages| device.verify(copy::Args { x, z, work: split(pages) }.on(device.grid()));
        assert!(matches!(verify(1024), Verdict::Safe(report) if report.cycles() > 0));
        assert!(matches!(verify(1025), Verdict::Faulty(error) if error.code() == Code::PageOutOfRange));
        assert!(device.download(z).is_err(), "`verify` wrote the output");
    }
}

/// Copies the page of `table` that `ids` names, and then page `also`.
#[tt_kernel::program(buffers(id(depth = 1, width = 1), tile = 1))]
mod look_up {
    use tt_kernel::prelude::*;

    #[reader]
    fn fetch(
        noc: Noc0,
        ids: Input<Row<U32>>,
        table: Input<Bf16>,
        z: Output<Bf16>,
        mut id: Scratch<Row<U32>>,
        mut tile: Scratch<Bf16>,
        also: u32,
    ) {
        noc.read(ids.page(0), &mut id[0]);
        noc.read_barrier();
        noc.read(table.page(id[0].load(0)), &mut tile[0]);
        noc.read_barrier();
        noc.write(&tile[0], z.page(0));
        noc.write_barrier();
        noc.read(table.page(also), &mut tile[0]);
        noc.read_barrier();
    }
}

/// The writer cuts its window to a length that it loads, and then pops more pages than it has waited for.
#[tt_kernel::program(buffers(pages = 3, length = 1))]
mod pops_too_many {
    use tt_kernel::prelude::*;

    #[reader]
    fn fill(noc: Noc0, mut pages: Producer<Bf16>) {
        let mut window = pages.reserve(3);
        window.push_first(1);
        noc.store(&mut window[1], 0, 1.0);
        window.push();
    }

    #[writer]
    fn drain(noc: Noc1, x: Input<Bf16>, mut pages: Consumer<Bf16>, mut length: Scratch<Bf16>) {
        noc.read(x.page(0), &mut length[0]);
        noc.read_barrier();
        let mut window = pages.wait(1);
        window.truncate(length[0].load_bits(0));
        window.pop_first(1);
        window.pop_first(1);
        window.grow_to(1);
        let _value = window[0].load(0);
        window.pop();
    }
}

#[test]
fn a_pop_from_a_window_of_unknown_length_is_not_taken_for_a_race() {
    let device = n150();
    let launch = pops_too_many::Args { x: &device.upload(&[1.0], [1, 1]).unwrap() };
    let launch = launch.on(Core::new(0, 0));
    assert!(matches!(device.verify(&launch), Verdict::Undecided(_)), "{}", device.verify(&launch));
    assert_eq!(device.run(launch).unwrap_err().code(), Code::OutOfBounds);
}

#[test]
fn an_address_from_data_is_undecided_and_left_to_the_run() {
    let (device, values, core) = (n150(), numbers(3 * 1024), Core::new(0, 0));
    let (table, z) = (&device.upload(&values, [96, 32]).unwrap(), &mut device.alloc([32, 32]).unwrap());
    let [ids, wild] = &[2, 3].map(|id| device.upload(&[id], [1, 1]).unwrap());
    let Verdict::Undecided(reason) = device.verify(look_up::Args { ids, table, z, also: 0 }.on(core)) else {
        panic!("`verify` knows what it cannot know")
    };
    assert_report("undecided", &reason.into());
    // What does not depend on the data is still checked.
    assert!(matches!(device.verify(look_up::Args { ids, table, z, also: 3 }.on(core)), Verdict::Faulty(_)));

    let error = device.run(look_up::Args { ids: wild, table, z, also: 0 }.on(core)).unwrap_err();
    assert_eq!(error.code(), Code::PageOutOfRange);
    device.run(look_up::Args { ids, table, z, also: 0 }.on(core)).unwrap();
    assert_eq!(device.download(z).unwrap(), values[2048..]);
}

/// The slowest matmul to verify: no reuse, and one tile to a block.
#[tt_kernel::program(buffers(a = 2, b = 2, c = 2))]
mod plain_matmul {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(noc: Noc0, x: Input<Bf16>, work: Span, side: u32, mut a: Producer<Bf16>, mut b: Producer<Bf16>) {
        for tile in work {
            for k in 0..side {
                let (mut left, mut right) = (a.reserve(1), b.reserve(1));
                noc.read(x.page(tile / side * side + k), &mut left[0]);
                noc.read(x.page(k * side + tile % side), &mut right[0]);
                noc.read_barrier();
                left.push();
                right.push();
            }
        }
    }

    #[compute]
    fn multiply(
        mut regs: DstRegs,
        work: Span,
        side: u32,
        mut a: Consumer<Bf16>,
        mut b: Consumer<Bf16>,
        mut c: Producer<Bf16>,
    ) {
        for _ in work {
            let (mut sum, dst) = (c.reserve(1), regs.acquire());
            for _ in 0..side {
                let (left, right) = (a.wait(1), b.wait(1));
                dst[0].matmul(&left[0], &right[0]);
                left.pop();
                right.pop();
            }
            let dst = dst.commit();
            dst[0].pack(&mut sum[0]);
            dst.release();
            sum.push();
        }
    }

    #[writer]
    fn write(noc: Noc1, z: Output<Bf16>, work: Span, mut c: Consumer<Bf16>) {
        for tile in work {
            let sum = c.wait(1);
            noc.write(&sum[0], z.page(tile));
            noc.write_barrier();
            sum.pop();
        }
    }
}

#[test]
#[ignore = "a measurement: run it with `--release -- --ignored --nocapture`"]
fn the_largest_real_work_is_within_the_default_limit() {
    let (device, start) = (n150(), Instant::now());
    let (x, z) = (&device.alloc([8192, 8192]).unwrap(), &mut device.alloc([8192, 8192]).unwrap());
    let verdict = device.verify(plain_matmul::Args { x, z, work: split(x.pages()), side: 256 }.on(device.grid()));
    assert!(matches!(verdict, Verdict::Safe(_)), "{verdict}");
    println!("8192 cubed, one tile to a block: {:.1?}", start.elapsed());
}
