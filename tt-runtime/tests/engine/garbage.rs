//! No output may depend on a stale slot or on the unwritten part of a page. Garbage may go on into padding.

use tt_runtime::{Bf16, Board, Code, Core, Device, Row, Tensor, U32, Verdict};

use crate::judge::{judge, n150, refused};
use crate::snapshot::assert_report;

const CORE: Core = Core::new(0, 0);

/// Cuts one long row into rows of 16, through a buffer of one page.
#[tt_kernel::program(buffers(rows(depth = 1, width = 16)))]
mod chunks {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(noc: Noc0, x: Input<Row<U32>>, total: u32, keeps: bool, mut rows: Producer<Row<U32>>) {
        for i in 0..total.div_ceil(16) {
            let mut row = rows.reserve(1);
            if keeps {
                row.keep();
            }
            let len = (total - 16 * i).min(16);
            noc.read(x.page(0).part(16 * i..16 * i + len), &mut row[0][..len]);
            noc.read_barrier();
            row.push();
        }
    }

    #[writer]
    fn write(noc: Noc1, y: Output<Row<U32>>, total: u32, mut rows: Consumer<Row<U32>>) {
        for i in 0..total.div_ceil(16) {
            let row = rows.wait(1);
            noc.write(&row[0], y.page(i));
            noc.write_barrier();
            row.pop();
        }
    }
}

#[test]
fn the_tail_of_a_slot_is_stale_unless_the_kernel_keeps_it() {
    let device = &n150();
    let x = &device.upload(&(0..20).collect::<Vec<_>>(), [20]).unwrap();
    let y = &mut device.alloc([2, 16]).unwrap();
    assert_report("stale", &refused(device, chunks::Args { x, y, total: 20, keeps: false }.on(CORE), Code::Unwritten));

    judge(device, chunks::Args { x, y, total: 20, keeps: true }.on(CORE)).unwrap();
    assert_eq!(device.download(y).unwrap(), (0..20).chain(4..16).collect::<Vec<_>>());

    // What was never written cannot be kept.
    let y = &mut device.alloc([1, 16]).unwrap();
    refused(device, chunks::Args { x, y, total: 4, keeps: true }.on(CORE), Code::Unwritten);
}

/// Writes two tiles of ones. Each is packed, or from round `adds_from` on added to its page.
#[tt_kernel::program(buffers(out = 1))]
mod ones {
    use tt_kernel::prelude::*;

    #[compute]
    fn pack(mut regs: DstRegs, adds_from: u32, keeps: bool, mut out: Producer<Bf16>) {
        for round in 0..2 {
            let mut tile = out.reserve(1);
            if keeps {
                tile[0].keep();
            }
            let dst = regs.acquire();
            dst[0].fill(1.0);
            let dst = dst.commit();
            if round >= adds_from {
                dst[0].pack_add(&mut tile[0])
            } else {
                dst[0].pack(&mut tile[0])
            }
            dst.release();
            tile.push();
        }
    }

    #[writer]
    fn write(noc: Noc1, y: Output<Bf16>, mut out: Consumer<Bf16>) {
        for round in 0..2 {
            let tile = out.wait(1);
            noc.write(&tile[0], y.page(round));
            noc.write_barrier();
            tile.pop();
        }
    }
}

#[test]
fn the_packer_adds_only_to_a_page_that_was_packed_or_kept() {
    let device = &n150();
    let y = &mut device.alloc([64, 32]).unwrap();
    for (adds_from, keeps) in [(0, false), (0, true), (1, false)] {
        refused(device, ones::Args { y, adds_from, keeps }.on(CORE), Code::Unwritten);
    }
    judge(device, ones::Args { y, adds_from: 1, keeps: true }.on(CORE)).unwrap();
    assert_eq!(device.download(y).unwrap(), [[1.0; 1024], [2.0; 1024]].concat());
}

#[tt_kernel::program(buffers(row(depth = 1, width = 16)))]
mod append {
    use tt_kernel::prelude::*;

    #[writer]
    fn write(noc: Noc1, log: InOut<Row<U32>>, from: u32, to: u32, mut row: Scratch<Row<U32>>) {
        noc.fill(&mut row[0], to);
        noc.write(&row[0][from..to], log.page(0).part(from..to));
        noc.write_barrier();
    }
}

/// Reads a whole row, and passes on as much of it as the output holds.
#[tt_kernel::program(buffers(row(depth = 1, width = 16)))]
mod head {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(noc: Noc0, x: Input<Row<U32>>, y: Output<Row<U32>>, mut row: Scratch<Row<U32>>) {
        noc.read(x.page(0), &mut row[0]);
        noc.read_barrier();
        noc.write(&row[0][..y.page_width()], y.page(0));
        noc.write_barrier();
    }
}

#[test]
fn the_unwritten_part_of_a_page_is_remembered_between_launches() {
    let device = &n150();
    let log = &mut device.alloc::<Row<U32>>([16]).unwrap();
    let head = |x: &Tensor<Row<U32>>, len: usize| {
        let y = &mut device.alloc([len]).unwrap();
        judge(device, head::Args { x, y }.on(CORE)).and_then(|()| device.download(y)).map_err(|error| error.code())
    };
    device.run(append::Args { log, from: 0, to: 4 }.on(CORE)).unwrap();
    assert_eq!(device.download(log).unwrap_err().code(), Code::Unwritten);
    assert_eq!(device.download_bytes(&log.try_clone().unwrap()).unwrap_err().code(), Code::Unwritten);
    assert_eq!(head(log, 4), Ok(vec![4; 4]));
    assert_eq!(head(log, 5), Err(Code::Unwritten));

    device.run(append::Args { log, from: 4, to: 16 }.on(CORE)).unwrap();
    assert_eq!(device.download(log).unwrap(), [vec![4; 4], vec![16; 12]].concat());
    assert_eq!(head(log, 16), device.download(log).map_err(|error| error.code()));
}

/// Doubles element `from` of a tile into element `to` of the result, or branches on it.
#[tt_kernel::program(buffers(tile = 2))]
mod by_hand {
    use tt_kernel::prelude::*;

    #[reader]
    fn double(noc: Noc0, x: Input<Bf16>, y: Output<Bf16>, from: u32, to: u32, branches: bool, mut tile: Scratch<Bf16>) {
        noc.read(x.page(0), &mut tile[0]);
        noc.read_barrier();
        noc.fill(&mut tile[1][..4], 0.0);
        let value = tile[0].load(from) * 2.0;
        if branches && value > 0.0 {
            noc.read_barrier();
        }
        noc.store(&mut tile[1], to, value);
        noc.write(&tile[1], y.page(0));
        noc.write_barrier();
    }
}

#[test]
fn a_value_that_is_loaded_from_padding_may_go_only_into_padding() {
    let device = &n150();
    let x = &device.upload(&[1.0, 2.0, 3.0, 4.0], [1, 4]).unwrap();
    let y = &mut device.alloc([1, 4]).unwrap();
    for (from, to) in [(9, 9), (2, 1)] {
        device.verify(by_hand::Args { x, y, from, to, branches: false }.on(CORE)).into_result().unwrap();
        judge(device, by_hand::Args { x, y, from, to, branches: false }.on(CORE)).unwrap();
    }
    assert_eq!(device.download(y).unwrap(), [0.0, 6.0, 0.0, 0.0]);
    for (to, branches) in [(1, false), (9, true)] {
        refused(device, by_hand::Args { x, y, from: 9, to, branches }.on(CORE), Code::PaddingDependence);
    }
}

/// Takes the mean of each column, which on Blackhole meets what DST held before.
#[tt_kernel::program(buffers(tiles = 2, out = 1))]
mod column_means {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(noc: Noc0, mut tiles: Producer<Bf16>) {
        let mut pair = tiles.reserve(2);
        noc.fill(&mut pair[0], 1.0);
        fill_scaler(noc, &mut pair[1], 1.0);
        pair.push();
    }

    #[compute]
    fn reduce(mut regs: DstRegs, mut tiles: Consumer<Bf16>, mut out: Producer<Bf16>) {
        let pair = tiles.wait(2);
        let mut result = out.reserve(1);
        let dst = regs.acquire();
        dst[0].reduce_sum_col(&pair[0], &pair[1]);
        dst[0].mul_scalar(1.0 / 32.0);
        let dst = dst.commit();
        dst[0].pack(&mut result[0]);
        dst.release();
        pair.pop();
        result.push();
    }

    #[writer]
    fn write(noc: Noc1, y: Output<Bf16>, mut out: Consumer<Bf16>) {
        let tile = out.wait(1);
        noc.write(&tile[0], y.page(0));
        noc.write_barrier();
        tile.pop();
    }
}

#[test]
fn what_blackhole_leaves_beside_a_column_reduction_is_garbage() {
    for (board, rows, is_safe) in [(Board::N150, 32, true), (Board::P150, 16, true), (Board::P150, 17, false)] {
        let device = Device::open(board).unwrap();
        let y = &mut device.alloc::<Bf16>([rows, 32]).unwrap();
        assert_eq!(matches!(device.verify(column_means::Args { y }.on(CORE)), Verdict::Safe(_)), is_safe);
        assert_eq!(judge(&device, column_means::Args { y }.on(CORE)).is_ok(), is_safe);
    }
}
