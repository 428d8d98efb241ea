//! Destination counts, corners and coordinates, none of which a kernel spells out.

use tt_runtime::{Board, Code, Core, CoreSet, Cores, Device, PerCore, Result};

use crate::judge::judge;
use crate::mistake::source;

/// `sender` multicasts 7s to a rectangle, and each worker writes what it then holds to its row of `z`.
#[tt_kernel::program(buffers(source(depth = 1, width = 8), word(depth = 1, width = 8)))]
mod spread {
    use tt_kernel::prelude::*;

    #[writer(when = core == sender)]
    fn send(
        noc: Noc1,
        mut source: Scratch<Row<U32>>,
        mut word: Scratch<Row<U32>>,
        sent: Semaphore,
        sender: Core,
        rectangle: Cores,
        loops_back: bool,
    ) {
        let cores = noc.cover(rectangle);
        noc.fill(&mut source, 7);
        if loops_back {
            noc.multicast_into(&source, &mut word, cores);
        } else {
            noc.fill(&mut word, 7);
            noc.multicast(&word, cores);
        }
        noc.write_barrier();
        noc.multicast_set(sent, cores, 1);
        noc.set(sent, noc.locate(sender), 1);
        noc.write_barrier();
    }

    #[reader(when = row < z.pages())]
    fn report(noc: Noc0, z: Output<Row<U32>>, word: Scratch<Row<U32>>, sent: Semaphore, #[per_core] row: u32) {
        sent.wait_eq(1);
        noc.write(&word[0], z.page(row));
        noc.write_barrier();
    }
}

/// The first `workers` cores of the rectangle report. The launch is on the sender and the first `launched`.
fn spread_on(
    board: Board,
    sender: Core,
    rectangle: Cores,
    [workers, launched]: [usize; 2],
    loops_back: bool,
) -> Result<()> {
    let device = Device::open(board)?;
    let z = &mut device.alloc([workers, 8])?;
    let row =
        PerCore::from_fn(|core| rectangle.iter().position(|other| other == core).map_or(u32::MAX, |at| at as u32));
    let cores: CoreSet = rectangle.iter().take(launched).chain([sender]).collect();
    judge(&device, spread::Args { z, sender, rectangle, loops_back, row }.on(cores))?;
    assert_eq!(device.download(z)?, vec![7; workers * 8]);
    Ok(())
}

const ORIGIN: Core = Core::new(0, 0);

#[test]
fn k16_a_count_that_leaves_out_the_idle_cores_of_the_rectangle() {
    spread_on(Board::N150, ORIGIN, Cores::grid(3, 2), [5, 6], true).unwrap();
    source!(spread).edit("&mut word, cores)", "&mut word, cores, 5)").fails_types("E0061");
    // The sixth core may be idle, but it needs the buffer.
    let error = spread_on(Board::N150, ORIGIN, Cores::grid(3, 2), [5, 5], true).unwrap_err();
    assert_eq!(error.code(), Code::MissingOnCore);
}

#[test]
fn k17_a_sender_that_counts_itself() {
    for sender in [ORIGIN, Core::new(2, 0), Core::new(5, 5)] {
        spread_on(Board::N150, sender, Cores::grid(4, 1), [4, 4], false).unwrap();
    }
    source!(spread).edit("multicast(&word, cores)", "multicast(&word, cores, 4)").fails_types("E0061");
}

#[test]
fn k18_a_multicast_to_the_sender_alone() {
    for loops_back in [false, true] {
        spread_on(Board::N150, ORIGIN, Cores::grid(1, 1), [1, 1], loops_back).unwrap();
    }
}

#[test]
fn k19_corners_in_the_order_of_the_other_noc() {
    spread_on(Board::N150, ORIGIN, Cores::new(1..4, 1..3), [6, 6], false).unwrap();
    let both_nocs = source!(spread).edit("noc: Noc1,", "noc: Noc1, other: Noc0,");
    both_nocs.edit("noc.cover(rectangle)", "other.cover(rectangle)").fails_types(Code::WrongCoordinate);
}

#[test]
fn k21_a_logical_coordinate_used_on_the_noc() {
    for board in [Board::N150.with_harvested_rows(&[2]).unwrap(), Board::N300, Board::P150] {
        spread_on(board, ORIGIN, Cores::grid(4, 4), [16, 16], true).unwrap();
    }
    source!(spread).edit("noc.cover(rectangle)", "rectangle").fails_types(Code::WrongCoordinate);
    source!(spread).edit("noc.locate(sender)", "sender").fails_types(Code::WrongCoordinate);
    source!(spread).edit("noc.locate(sender)", "noc.locate(noc.locate(sender))").fails_types(Code::WrongCoordinate);
    source!(spread).edit("noc.cover(rectangle)", "noc.cover(Cores::new(18..22, 18..22))").fails_flow(Code::OffGrid);
}

/// The first core collects a word from each core, its own too, and writes them out.
#[tt_kernel::program(buffers(own(depth = 1, width = 8), parts(depth = 4, width = 8)))]
mod gather {
    use tt_kernel::prelude::*;

    #[reader]
    fn gather(noc: Noc0, z: Output<Row<U32>>, mut own: Scratch<Row<U32>>, mut parts: Scratch<Row<U32>>, up: Semaphore) {
        noc.fill(&mut own, noc.here().x);
        noc.increment(up, noc.locate(Core::new(0, 0)), 1);
        noc.atomic_barrier();
        if noc.here().x == 0 {
            up.wait_eq(4);
            noc.read(&own[0], &mut parts[0]);
            for x in 1..4 {
                noc.read(own[0].on(noc.locate(Core::new(x, 0))), &mut parts[x]);
            }
            noc.read_barrier();
            for x in 0..4 {
                noc.write(&parts[x], z.page(x));
            }
            noc.write_barrier();
        }
    }
}

#[track_caller]
fn assert_gathers(board: Board) {
    let device = Device::open(board).unwrap();
    let z = &mut device.alloc([4, 8]).unwrap();
    judge(&device, gather::Args { z }.on(Cores::grid(4, 1))).unwrap();
    assert_eq!(device.download(z).unwrap(), [[0; 8], [1; 8], [2; 8], [3; 8]].concat());
}

#[test]
fn k20_a_read_from_a_multicast_address() {
    assert_gathers(Board::N150);
    let rectangle = "noc.cover(Cores::row(0, 0..4))";
    source!(gather).edit("noc.locate(Core::new(x, 0))", rectangle).fails_types(Code::WrongCoordinate);
    source!(gather).edit("noc.locate(Core::new(0, 0))", rectangle).fails_types(Code::WrongCoordinate);
}

#[test]
fn k22_a_local_read_with_coordinates_left_at_their_default() {
    assert_gathers(Board::P150);
    source!(gather).edit("read(&own[0],", "read(own[0].on(NocCoord::<0>::default()),").fails_types("E0599");
    source!(gather).edit("read(&own[0],", "read(own[0].on((0, 0)),").fails_types(Code::WrongCoordinate);
}
