//! Reads and writes: of parts of pages, within a core, between cores, and under shared barriers.

use tt_kernel::prelude::*;
use tt_kernel::{BufferDef, SemaphoreDef};
use tt_runtime::{Board, Device};

use crate::common::*;

#[test]
fn parts_of_pages_are_read_and_written() {
    /// Swaps the halves of a row: the first by where it is read to, the second by where it is written to.
    #[reader]
    fn rotate(noc: Noc0, x: Input<Row<U32>>, z: Output<Row<U32>>, mut row: Scratch<Row<U32>>) {
        noc.read(x.page(1).part(..16), &mut row[0][16..]);
        noc.read(x.page(1).part(16..), &mut row[0][..16]);
        noc.read_barrier();
        noc.write(&row[0][..=3], z.page(0).part(28..32));
        noc.write(&row[0][4..], z.page(0).part(Span::new(0, 28)));
        noc.write_barrier();
    }
    for board in [Board::N150, Board::P150] {
        let device = Device::open(board).unwrap();
        let x = &device.upload(&(0..64).collect::<Vec<_>>(), [2, 32]).unwrap();
        let z = &device.alloc([1, 32]).unwrap();
        device.run(rotate { x, z, row: &BufferDef::rows("row", 1, 32) }.on(CORE)).unwrap();
        assert_eq!(device.download(z).unwrap(), (52..64).chain(32..52).collect::<Vec<_>>());
    }
}

#[test]
fn one_row_of_a_tile_is_two_transfers() {
    #[reader]
    fn pick(noc: Noc0, x: Input<F32>, z: Output<Row<F32>>, index: u32, mut row: Scratch<Row<F32>>) {
        for face in 0..2 {
            let first = tile_index(index, 16 * face);
            noc.read(x.page(0).part(first..first + 16), &mut row[0][16 * face..16 * face + 16]);
        }
        noc.read_barrier();
        noc.write(&row[0], z.page(0));
        noc.write_barrier();
    }
    let device = n150();
    let (x, z) = (&device.upload(&counting(1024), [32, 32]).unwrap(), &device.alloc([32]).unwrap());
    device.run(pick { x, z, index: 21, row: &BufferDef::rows("row", 1, 32) }.on(CORE)).unwrap();
    assert_eq!(device.download(z).unwrap(), counting(1024)[21 * 32..][..32]);
}

#[test]
fn a_core_copies_and_zeroes_its_own_memory() {
    #[reader]
    fn shuffle(noc: Noc0, x: Input<Bf16>, mut staging: Scratch<Bf16>, mut a: Producer<Bf16>) {
        noc.read(x.page(0), &mut staging[0]);
        noc.read(x.page(1), &mut staging[1]);
        noc.read_barrier();
        let mut pages = a.reserve(4);
        noc.read(&staging[1], &mut pages[0]);
        noc.zero(&mut pages[1]);
        noc.write(&staging[..], &mut pages[2..]);
        noc.read_barrier();
        noc.write_barrier();
        pages.push();
    }
    let (device, staging, a) = (n150(), &BufferDef::tiles("staging", 2), &BufferDef::tiles("a", 4));
    let (x, z) = (&tiles(&device, &counting(2)), &blank(&device, 4));
    device.run(shuffle { x, staging, a }.on(CORE).with(store { z, c: a }.on(CORE))).unwrap();
    assert_eq!(values(z), [2.0, 0.0, 1.0, 2.0]);
}

/// Every core of a row ends with its left neighbour's tile, which it is either sent or fetches.
#[reader]
fn pass_on<const N: u8>(
    noc: Noc<N>,
    x: Input<Bf16>,
    z: Output<Bf16>,
    push: bool,
    mut mine: Scratch<Bf16>,
    mut theirs: Scratch<Bf16>,
    there: Semaphore,
) {
    let (me, cores) = (noc.here().x, x.pages());
    let (left, right) =
        (noc.locate(Core::new((me + cores - 1) % cores, 0)), noc.locate(Core::new((me + 1) % cores, 0)));
    noc.read(x.page(me), &mut mine[0]);
    noc.read_barrier();
    if push {
        noc.write(&mine[0], theirs[0].on(right));
        // A set is a write, so it stays behind the data.
        noc.set(there, right, 7);
        there.wait_eq(7);
    } else {
        noc.increment(there, right, 2);
        there.wait_min(1);
        noc.read(mine[0].on(left), &mut theirs[0]);
        noc.read_barrier();
    }
    noc.write(&theirs[0], z.page(me));
    noc.write_barrier();
    noc.atomic_barrier();
}

#[test]
fn cores_write_to_and_read_from_each_other_on_both_nocs() {
    let device = n150();
    let (mine, theirs, there) =
        (&BufferDef::tiles("mine", 1), &BufferDef::tiles("theirs", 1), &SemaphoreDef::new("there"));
    let x = &tiles(&device, &counting(4));
    for (push, on_noc_0) in [(true, true), (true, false), (false, true), (false, false)] {
        let z = &blank(&device, 4);
        let kernel = pass_on { x, z, push, mine, theirs, there };
        device
            .run(if on_noc_0 { kernel.on::<0>(Cores::grid(4, 1)) } else { kernel.on::<1>(Cores::grid(4, 1)) })
            .unwrap();
        assert_eq!(values(z), [4.0, 1.0, 2.0, 3.0]);
    }
}

#[tt_kernel::program(buffers(staging = 1, gathered = workers))]
mod gather {
    use tt_kernel::prelude::*;

    /// Each worker fills its own page of the root's scratch.
    #[reader(when = core.y > 0)]
    fn send(noc: Noc0, x: Input<Bf16>, mut staging: Scratch<Bf16>, gathered: Scratch<Bf16>, arrived: Semaphore) {
        let (worker, root) = (noc.here().y - 1, noc.locate(Core::new(0, 0)));
        noc.read(x.page(worker), &mut staging[0]);
        noc.read_barrier();
        noc.write(&staging[0], gathered[worker].on(root));
        noc.write_barrier();
        noc.increment(arrived, root, 1);
        noc.atomic_barrier();
    }

    #[writer(when = core.y == 0)]
    fn collect(noc: Noc1, z: Output<Bf16>, workers: u32, gathered: Scratch<Bf16>, arrived: Semaphore) {
        arrived.wait_eq(workers);
        for worker in 0..workers {
            noc.transaction(worker).write(&gathered[worker], z.page(workers - 1 - worker));
        }
        for worker in 0..workers {
            noc.transaction(worker).write_barrier();
        }
    }
}

#[test]
fn a_barrier_keeps_an_increment_behind_its_data_under_any_schedule() {
    let device = n150();
    let x = tiles(&device, &counting(5));
    for seed in 0..4 {
        let mut z = blank(&device, 5);
        device.run(gather::Args { x: &x, z: &mut z, workers: 5 }.on(Cores::grid(1, 6)).shuffle(seed)).unwrap();
        assert_eq!(values(&z), [5.0, 4.0, 3.0, 2.0, 1.0]);
    }
}

#[test]
fn many_transfers_share_a_barrier_and_roles_may_cross() {
    #[writer]
    fn fetch(noc: Noc1, x: Input<Bf16>, mut a: Producer<Bf16>) {
        let mut all = a.reserve(x.pages());
        for page in 0..x.pages() {
            noc.read(x.page(page), &mut all[page]);
        }
        noc.read_barrier();
        all.push();
    }
    #[reader]
    fn drain(noc: Noc0, z: Output<Bf16>, mut a: Consumer<Bf16>) {
        for page in 0..z.pages() {
            let tile = a.wait(1);
            noc.write(&tile[0], z.page(page));
            noc.flush();
            tile.pop();
        }
        noc.write_barrier();
    }
    let (device, a) = (n150(), &BufferDef::tiles("a", 40));
    let (x, z) = (&tiles(&device, &counting(40)), &blank(&device, 40));
    device.run(fetch { x, a }.on(CORE).with(drain { z, a }.on(CORE))).unwrap();
    assert_eq!(values(z), counting(40));
}
