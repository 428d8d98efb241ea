//! What `verify` decides of a launch that loaded values steer.

use tt_runtime::{Code, Core, Cores, Verdict};

use crate::judge::{judge, n150, numbers};
use crate::snapshot::assert_report;

const CORE: Core = Core::new(0, 0);

fn code(verdict: Verdict) -> Result<(), Code> {
    verdict.into_result().map(drop).map_err(|error| error.code())
}

#[tt_kernel::program(buffers(id(depth = 1, width = 64), tile = 1))]
mod look_up {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(
        noc: Noc0,
        ids: Input<Row<U32>>,
        table: Input<Bf16>,
        y: Output<Bf16>,
        rows: u32,
        mut id: Scratch<Row<U32>>,
        mut tile: Scratch<Bf16>,
    ) {
        noc.read(ids.page(0), &mut id[0]);
        noc.read_barrier();
        let row = id[0].load_in(noc.here().x, 0..rows);
        noc.read(table.page(2 * row + 1), &mut tile[0]);
        noc.read_barrier();
        noc.write(&tile[0], y.page(noc.here().x));
        noc.write_barrier();
    }
}

#[test]
fn an_id_with_a_stated_range_picks_a_page_safely() {
    let (device, values, cores) = (&n150(), numbers(6 * 1024), Cores::grid(8, 1));
    let (ids, table) = (&device.upload(&[2; 64], [64]).unwrap(), &device.upload(&values, [192, 32]).unwrap());
    let y = &mut device.alloc([256, 32]).unwrap();
    assert_eq!(code(device.verify(look_up::Args { ids, table, y, rows: 3 }.on(cores))), Ok(()));
    judge(device, look_up::Args { ids, table, y, rows: 3 }.on(cores)).unwrap();
    assert_eq!(device.download(y).unwrap()[..1024], values[5 * 1024..]);

    assert_ne!(code(device.verify(look_up::Args { ids, table, y, rows: 4 }.on(cores))), Ok(()));
    let error = device.run(look_up::Args { ids, table, y, rows: 2 }.on(cores)).unwrap_err();
    assert_report("outside_stated_range", &error);
}

/// Both kernels load a count. The writer takes one page more when it is `unlucky`.
#[tt_kernel::program(buffers(a(depth = 1, width = 4), b(depth = 1, width = 4), tiles = 2), allow(TT0312))]
mod counted {
    use tt_kernel::prelude::*;

    #[reader]
    fn give(noc: Noc0, count: Input<Row<I32>>, most: u32, mut a: Scratch<Row<I32>>, mut tiles: Producer<Bf16>) {
        noc.read(count.page(0), &mut a[0]);
        noc.read_barrier();
        for _ in 0..a[0].load_in(1, 1..=most) {
            tiles.reserve(1).push();
        }
    }

    #[writer]
    fn take(
        noc: Noc1,
        count: Input<Row<I32>>,
        most: u32,
        index: u32,
        unlucky: u32,
        mut b: Scratch<Row<I32>>,
        mut tiles: Consumer<Bf16>,
    ) {
        noc.read(count.page(0).part(0..3), &mut b[0][0..3]);
        noc.read_barrier();
        let pages = b[0].load_in(index, 1..=most);
        for _ in 0..pages + u32::from(pages == unlucky) {
            tiles.wait(1).pop();
        }
    }
}

#[test]
fn a_count_is_verified_for_each_value_of_its_range() {
    let device = &n150();
    let count = &device.upload(&[3; 4], [4]).unwrap();
    let verify = |most, index, unlucky| device.verify(counted::Args { count, most, index, unlucky }.on(CORE));
    assert_eq!(code(verify(40, 1, 0)), Ok(()));
    assert_report("stated_count", &verify(40, 1, 37).into_result().unwrap_err());
    // Another element may hold another count.
    assert!(matches!(verify(40, 2, 0), Verdict::Faulty(_)));
    assert_eq!(code(verify(5000, 1, 0)), Err(Code::Undecided));

    let [short, long] = [2, 40].map(|most| verify(most, 1, 0).into_result().unwrap().cycles());
    assert!(short < long, "the time is that of the slowest case");
}

/// Counts values by their remainder, in an array, and looks each up in a table in L1.
#[tt_kernel::program(buffers(row(depth = 1, width = 64), table(depth = 1, width = 16)))]
mod histogram {
    use tt_kernel::prelude::*;

    #[reader]
    fn count(
        noc: Noc0,
        x: Input<Row<U32>>,
        y: Output<Row<U32>>,
        bins: u32,
        filled: u32,
        mut row: Scratch<Row<U32>>,
        mut table: Scratch<Row<U32>>,
    ) {
        let mut counts = [0u32; 16];
        noc.read(x.page(0), &mut row[0]);
        noc.read_barrier();
        noc.fill(&mut table[0][..filled], 5);
        for i in 0..64 {
            let bin = row[0].load(i) % bins;
            counts[bin as usize] += 1;
            let entry = table[0].load(bin);
            noc.store(&mut row[0], i, entry.wrapping_add(counts[0]));
        }
        noc.write(&row[0], y.page(0));
        noc.write_barrier();
    }
}

#[test]
fn arithmetic_bounds_an_index_by_itself() {
    let device = &n150();
    let (x, y) = (&device.upload(&[1; 64], [64]).unwrap(), &mut device.alloc([64]).unwrap());
    for (bins, filled, verdict) in [(16, 16, Ok(())), (17, 16, Err(Code::Undecided)), (16, 8, Err(Code::Undecided))] {
        assert_eq!(code(device.verify(histogram::Args { x, y, bins, filled }.on(CORE))), verdict);
        device.run(histogram::Args { x, y, bins, filled }.on(CORE)).unwrap();
        assert_eq!(device.download(y).unwrap(), [5; 64]);
    }
}

/// The first word picks the word that holds a count.
#[tt_kernel::program(buffers(row(depth = 1, width = 4), tiles = 4))]
mod indirect {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(noc: Noc0, x: Input<Row<U32>>, most: u32, mut row: Scratch<Row<U32>>, mut tiles: Scratch<Bf16>) {
        noc.read(x.page(0), &mut row[0]);
        noc.read_barrier();
        let expert = row[0].load_in(0, 1..4);
        for i in 0..row[0].load_in(expert, 0..=most) {
            noc.fill(&mut tiles[i], 1.0);
        }
    }
}

#[test]
fn a_count_that_a_stated_value_picks_is_decided() {
    let device = &n150();
    let x = &device.upload(&[2; 4], [4]).unwrap();
    assert_eq!(code(device.verify(indirect::Args { x, most: 4 }.on(CORE))), Ok(()));
    assert_eq!(code(device.verify(indirect::Args { x, most: 5 }.on(CORE))), Err(Code::OutOfBounds));
}
