//! Multicast, on both NoCs and on harvested boards.

use tt_kernel::prelude::*;
use tt_kernel::{BufferDef, SemaphoreDef};
use tt_runtime::{Board, Code, Device};

use crate::common::*;

/// `sender` gives all of `x` to `cores`, two tiles at a time, and each core writes out the last tile.
#[reader]
fn spread<const N: u8>(
    noc: Noc<N>,
    x: Input<Bf16>,
    z: Output<Bf16>,
    sender: Core,
    cores: Cores,
    mut blocks: Local<Bf16>,
    ready: Semaphore,
    sent: Semaphore,
) {
    let me = noc.here();
    for first in (0..x.pages()).step_by(2) {
        let mut block = blocks.reserve(2);
        if me == sender {
            noc.read(x.page(first), &mut block[0]);
            noc.read(x.page(first + 1), &mut block[1]);
            noc.read_barrier();
            send_block(noc, &block, noc.cover(cores), ready, sent);
        } else {
            receive_block(noc, &block, noc.locate(sender), ready, sent);
        }
        block.push();
        let block = blocks.wait(2);
        if first + 2 == x.pages() {
            noc.write(&block[1], z.page((me.y - cores.y.start) * cores.width() + me.x - cores.x.start));
        }
        noc.write_barrier();
        block.pop();
    }
    noc.atomic_barrier();
}

fn check_handshake(noc: u8, board: Board, sender: Core, cores: Cores) {
    let device = Device::open(board).unwrap();
    let (blocks, ready, sent) =
        (&BufferDef::tiles("blocks", 4), &SemaphoreDef::new("ready"), &SemaphoreDef::new("sent"));
    let (x, z) = (&tiles(&device, &counting(6)), &blank(&device, cores.len() as usize));
    let kernel = spread { x, z, sender, cores, blocks, ready, sent };
    device.run(if noc == 0 { kernel.on::<0>(cores) } else { kernel.on::<1>(cores) }).unwrap();
    assert_eq!(values(z), vec![6.0; cores.len() as usize], "{sender} to {cores} on NoC {noc} of {board}");
}

#[test]
fn the_handshake_works_from_any_core_of_a_rectangle_on_both_nocs() {
    let (rectangle, alone) = (Cores::new(2..5, 1..4), Core::new(3, 3));
    for (sender, cores) in [
        (Core::new(2, 1), rectangle),
        (Core::new(3, 2), rectangle),
        (Core::new(4, 3), rectangle),
        (alone, alone.into()),
    ] {
        check_handshake(0, Board::N150, sender, cores);
        check_handshake(1, Board::N150, sender, cores);
    }
}

#[test]
fn a_multicast_covers_the_grid_whatever_is_harvested() {
    let harvested = [
        Board::N300.with_harvested_rows(&[2, 7]).unwrap(),
        Board::P100A.with_harvested_columns(&[1, 12]).unwrap().with_harvested_dram_bank(Some(0)).unwrap(),
    ];
    for &board in Board::ALL.iter().chain(&harvested) {
        check_handshake(0, board, Core::new(7, 7), board.grid());
        check_handshake(1, board, Core::new(0, 0), board.grid());
    }
}

#[tt_kernel::program(buffers(source = 1, copy = 1))]
mod into {
    use tt_kernel::prelude::*;

    #[reader]
    fn share(
        noc: Noc0,
        x: Input<Bf16>,
        z: Output<Bf16>,
        to: Cores,
        mut source: Scratch<Bf16>,
        mut copy: Scratch<Bf16>,
        sent: Semaphore,
    ) {
        let me = noc.here();
        if me.x == 0 {
            noc.read(x.page(0), &mut source[0]);
            noc.read_barrier();
            noc.multicast_into(&source[0], &mut copy[0], noc.cover(to));
            noc.multicast_set(sent, noc.cover(to), 1);
            noc.write_barrier();
        } else {
            sent.wait_eq(1);
        }
        if to.contains(me) {
            noc.write(&copy[0], z.page(me.x - to.x.start));
            noc.write_barrier();
        }
    }
}

#[test]
fn multicast_into_reaches_the_sender_only_if_it_is_covered() {
    let device = n150();
    let x = tiles(&device, &[9.0]);
    for columns in [0..4, 1..4, 0..1] {
        let (to, mut z) = (Cores::row(0, columns.clone()), blank(&device, columns.len()));
        device.run(into::Args { x: &x, z: &mut z, to }.on(Cores::grid(columns.end, 1))).unwrap();
        assert_eq!(values(&z), vec![9.0; columns.len()]);
    }
}

#[test]
fn covering_a_core_outside_the_launch_is_an_error() {
    let device = n150();
    let (x, mut z) = (tiles(&device, &[9.0]), blank(&device, 2));
    let error = device.run(into::Args { x: &x, z: &mut z, to: Cores::grid(3, 1) }.on(Cores::grid(2, 1))).unwrap_err();
    assert_eq!(error.code(), Code::MissingOnCore);
    assert!(error.to_string().contains("(2, 0)"), "{error}");
}
