//! Alignment, strides, and who owns L1.

use tt_runtime::{Bf16, Board, Code, Core, Cores, Device, Result, Row, Sharding};

use crate::judge::{judge, n150, numbers, refused};
use crate::mistake::source;

/// Copies the second 32 bytes of a row, straight from DRAM or through the aligned 64 bytes around them.
#[tt_kernel::program(buffers(staging(depth = 1, width = 32), piece(depth = 1, width = 16)))]
mod second_half {
    use tt_kernel::prelude::*;

    #[reader]
    fn cut(
        noc: Noc0,
        x: Input<Row<Bf16>>,
        z: Output<Row<Bf16>>,
        mut staging: Scratch<Row<Bf16>>,
        mut piece: Scratch<Row<Bf16>>,
        stages: bool,
    ) {
        if stages {
            noc.read(x.page(0), &mut staging[0]);
            noc.read_barrier();
            noc.read(&staging[0][16..], &mut piece[0]);
        } else {
            noc.read(x.page(0).part(16..32), &mut piece[0]);
        }
        noc.read_barrier();
        noc.write(&piece[0], z.page(0));
        noc.write_barrier();
    }
}

#[test]
fn k23_a_read_that_only_wormhole_can_align() {
    let cut = |board, stages| -> Result<()> {
        let (device, values) = (Device::open(board)?, numbers(32));
        let (x, z) = (&device.upload(&values, [1, 32])?, &mut device.alloc([1, 16])?);
        judge(&device, second_half::Args { x, z, stages }.on(Core::new(0, 0)))?;
        assert_eq!(device.download(z)?, values[16..]);
        Ok(())
    };
    cut(Board::N150, false).unwrap();
    cut(Board::P150, true).unwrap();
    assert_eq!(cut(Board::P150, false).unwrap_err().code(), Code::Misaligned);
}

/// Reads the two pages that each bank holds in one transfer.
#[tt_kernel::program(buffers(rows(depth = 2, width = x.page_width())))]
mod by_bank {
    use tt_kernel::prelude::*;

    #[reader]
    fn copy(noc: Noc0, x: Banks<Input<Row<Bf16>>>, z: Output<Row<Bf16>>, mut rows: Scratch<Row<Bf16>>) {
        for bank in 0..x.banks() {
            noc.read(x.bank(bank).run(0, 2), &mut rows);
            noc.read_barrier();
            noc.write(&rows[0], z.page(bank));
            noc.write(&rows[1], z.page(bank + x.banks()));
            noc.write_barrier();
        }
    }
}

#[test]
fn k24_pages_copied_as_if_they_had_no_gaps() {
    // A page of 544 bytes is 544 from the next on Wormhole, and 576 on Blackhole.
    for board in [Board::N150, Board::P150] {
        let device = Device::open(board).unwrap();
        let shape = [2 * device.chip().dram_banks() as usize, 272];
        let values = numbers(shape[0] * shape[1]);
        let (x, z) = (&device.upload(&values, shape).unwrap(), &mut device.alloc(shape).unwrap());
        judge(&device, by_bank::Args { x, z }.on(Core::new(0, 0))).unwrap();
        assert_eq!(device.download(z).unwrap(), values);
    }
}

/// Fills as much L1 as it is given, and leaves its semaphore set.
#[tt_kernel::program(buffers(all = pages), args(pages: u32))]
mod scribble {
    use tt_kernel::prelude::*;

    #[reader]
    fn scribble(noc: Noc0, mut all: Scratch<Bf16>, flag: Semaphore) {
        flag.wait_eq(0);
        noc.zero(&mut all);
        noc.read_barrier();
        flag.set(9);
    }
}

#[test]
fn k26_l1_that_the_allocator_does_not_know_about() {
    let (device, values, core) = (n150(), numbers(8192), Cores::grid(1, 1));
    let long_lived = device.upload_to::<Bf16>(&values, [256, 32], Sharding::height(core)).unwrap();
    let pages = device.l1_for_buffers().len() as u32 / 2048;
    for _ in 0..2 {
        device.run(scribble::Args { pages }.on(core)).unwrap();
        assert_eq!(device.download(&long_lived).unwrap(), values);
    }
    refused(&device, scribble::Args { pages: pages + 1 }.on(core), Code::L1Budget);
    source!(scribble).edit("noc.zero(&mut all)", "noc.zero(&mut 400_u32)").fails_types(Code::WrongEnd);
}

/// Fills each row of a shard with its number in the tensor, to a width that is rounded up to `multiple`.
#[tt_kernel::program]
mod number_rows {
    use tt_kernel::prelude::*;

    #[writer]
    fn number(noc: Noc1, mut z: Shard<Output<Row<Bf16>>>, multiple: u32) {
        let (first, width) = (z.first_row(), z.width().next_multiple_of(multiple));
        for row in 0..z.page_rows() {
            noc.fill(&mut z[row][..width], (first + row) as f32);
        }
    }
}

/// Eight rows of 24 elements, sharded over `shards`.
fn number(shards: Cores, launch: Cores, multiple: u32) -> Result<()> {
    let device = n150();
    let z = &mut device.alloc_in::<Row<Bf16>>([8, 24], Sharding::height(shards))?;
    judge(&device, number_rows::Args { z, multiple }.on(launch))?;
    assert_eq!(device.download(z)?, (0..8 * 24).map(|index| (index / 24) as f32).collect::<Vec<_>>());
    Ok(())
}

#[test]
fn k39_a_width_that_is_rounded_up_past_the_shard() {
    let cores = Cores::grid(2, 1);
    number(cores, cores, 1).unwrap();
    assert_eq!(number(cores, cores, 16).unwrap_err().code(), Code::OutOfBounds);
}

#[test]
fn k40_shards_taken_to_start_at_the_origin() {
    let shards = Cores::row(0, 2..4);
    number(shards, shards, 1).unwrap();
    number(shards, Cores::grid(4, 2), 1).unwrap();
    assert_eq!(number(shards, Cores::grid(2, 1), 1).unwrap_err().code(), Code::OutputUnwritten);
}
