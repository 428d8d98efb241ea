//! Pages and cores that do not exist, and addresses that a chip cannot align.

use tt_runtime::{Board, Code, Core, Cores, Device, PerCore, Span, split};

use crate::judge::{judge, n150, numbers, refused};
use crate::snapshot::assert_report;

#[tt_kernel::program(buffers(tile = 1))]
pub mod copy {
    use tt_kernel::prelude::*;

    #[reader]
    fn copy(noc: Noc0, x: Input<Bf16>, z: Output<Bf16>, work: Span, mut tile: Scratch<Bf16>) {
        for page in work {
            noc.read(x.page(page), &mut tile[0]);
            noc.read_barrier();
            noc.write(&tile[0], z.page(page));
            noc.write_barrier();
        }
    }
}

#[test]
fn work_that_is_rounded_up_runs_off_the_tensor_and_work_that_is_rounded_down_leaves_pages_unwritten() {
    let (device, cores, values) = (n150(), Cores::grid(4, 1), numbers(64 * 160));
    let (x, z) = (&device.upload(&values, [64, 160]).unwrap(), &mut device.alloc([64, 160]).unwrap());
    let each = |pages| PerCore::from_fn(move |core: Core| Span::new(core.x * pages, (core.x + 1) * pages));
    let error = refused(&device, copy::Args { x, z, work: each(3) }.on(cores), Code::PageOutOfRange);
    assert_report("page_out_of_range", &error);
    let error = refused(&device, copy::Args { x, z, work: each(2) }.on(cores), Code::OutputUnwritten);
    assert_report("output_unwritten", &error);
    // Neither launch left its pages behind.
    assert_eq!(device.download(z).unwrap_err().code(), Code::Unwritten);

    judge(&device, copy::Args { x, z, work: split(10) }.on(cores)).unwrap();
    assert_eq!(device.download(z).unwrap(), values);
}

#[test]
fn an_input_that_was_only_allocated_is_unwritten() {
    let device = n150();
    let (x, z) = (&device.alloc([32, 32]).unwrap(), &mut device.alloc([32, 32]).unwrap());
    let error = device.run(copy::Args { x, z, work: split(1) }.on(Core::new(0, 0))).unwrap_err();
    assert_eq!(error.code(), Code::Unwritten);
}

/// Reads `len` elements from element `from` of a row into element `to` of scratch, and writes 16 from there to `z`.
#[tt_kernel::program(buffers(row(depth = 1, width = 128)))]
mod slice {
    use tt_kernel::prelude::*;

    #[reader]
    fn cut(noc: Noc0, x: Input<Row<Bf16>>, z: Output<Row<Bf16>>, mut row: Scratch<Row<Bf16>>, at: (u32, u32, u32)) {
        let (from, to, len) = at;
        noc.read(x.page(0).part(from..from + len), &mut row[0][to..to + 16]);
        noc.read_barrier();
        noc.write(&row[0][to..to + 16], z.page(0));
        noc.write_barrier();
    }
}

fn cut(board: Board, at: (u32, u32, u32)) -> tt_runtime::Result<()> {
    let (device, values) = (Device::open(board)?, numbers(128));
    let (x, z) = (&device.upload(&values, [1, 128])?, &mut device.alloc([1, 16])?);
    judge(&device, slice::Args { x, z, at }.on(Core::new(0, 0)))?;
    assert_eq!(device.download(z)?, values[at.0 as usize..][..16]);
    Ok(())
}

#[test]
fn alignment_is_congruence_and_depends_on_the_chip() {
    // Offsets in bf16 elements, and whether Wormhole and Blackhole take them.
    let cases = [(8, 0, [false, false]), (16, 0, [true, false]), (32, 0, [true, true]), (24, 24, [true, true])];
    // The read agrees with its source here, but the write to DRAM does not.
    for (from, to, takes) in cases.into_iter().chain([(4, 4, [false, false])]) {
        for (board, takes) in [Board::N150, Board::P150].into_iter().zip(takes) {
            let expected = if takes { Ok(()) } else { Err(Code::Misaligned) };
            assert_eq!(cut(board, (from, to, 16)).map_err(|error| error.code()), expected, "{from} to {to} on {board}");
        }
    }
    assert_report("misaligned", &cut(Board::P150, (16, 0, 16)).unwrap_err());
}

#[test]
fn the_two_ends_of_a_transfer_have_one_size_and_lie_inside_their_pages() {
    assert_report("size_mismatch", &cut(Board::N150, (0, 0, 32)).unwrap_err());
    for at in [(128, 0, 16), (0, 128, 16), (u32::MAX - 16, 0, 16)] {
        assert_eq!(cut(Board::N150, at).unwrap_err().code(), Code::OutOfBounds);
    }
    assert_eq!(cut(Board::N150, (u32::MAX, 0, 16)).unwrap_err().code(), Code::Arithmetic);
}

#[tt_kernel::program(buffers(tiles = 4))]
mod reach {
    use tt_kernel::prelude::*;

    #[reader]
    fn reach(noc: Noc0, x: Banks<Input<Bf16>>, mut tiles: Scratch<Bf16>, seen: Semaphore, bank: u32, peer: Core) {
        noc.read(x.bank(bank).run(0, 2), &mut tiles[..2]);
        noc.increment(seen, noc.locate(peer), 1);
        noc.read_barrier();
        noc.atomic_barrier();
    }
}

#[test]
fn banks_and_cores_are_those_of_the_board() {
    let verdict = |board, bank, peer| {
        let device = Device::open(board).unwrap();
        let x = &device.upload(&numbers(22 * 1024), [22 * 32, 32]).unwrap();
        judge(&device, reach::Args { x, bank, peer }.on(Cores::grid(2, 1))).map_err(|error| error.code())
    };
    assert_eq!(verdict(Board::N150, 9, Core::new(1, 0)), Ok(()));
    assert_eq!(verdict(Board::N150, 10, Core::new(1, 0)), Err(Code::PageOutOfRange));
    assert_eq!(verdict(Board::P150, 9, Core::new(1, 0)), Err(Code::PageOutOfRange));
    assert_eq!(verdict(Board::N150, 0, Core::new(9, 0)), Err(Code::OffGrid));
    assert_eq!(verdict(Board::P150, 0, Core::new(9, 0)), Err(Code::MissingOnCore));
    assert_eq!(verdict(Board::P150, u32::MAX, Core::new(0, 0)), Err(Code::PageOutOfRange));
    assert_eq!(verdict(Board::P150, 0, Core::new(u32::MAX, u32::MAX)), Err(Code::OffGrid));
}
