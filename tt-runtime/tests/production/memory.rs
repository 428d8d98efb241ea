//! Memory with no protocol: shards, banks, scratch, and loads and stores.

use tt_kernel::BufferDef;
use tt_kernel::prelude::*;
use tt_runtime::{Board, Device, Orientation, Placement, Sharding};

use crate::common::*;

#[test]
fn a_shard_knows_its_place_in_the_tensor() {
    /// Adds to each tile its number in the whole tensor.
    #[compute]
    fn number(mut regs: DstRegs, columns: u32, mut t: Shard<InOut<Bf16>>) {
        for row in 0..t.page_rows() {
            for column in 0..t.page_columns() {
                let slot = row * t.stride() + column;
                let dst = regs.acquire();
                dst[0].copy(&t.front()[slot]);
                dst[0].add_scalar(((t.first_row() + row) * columns + t.first_column() + column) as f32);
                let dst = dst.commit();
                dst[0].pack(&mut t[slot]);
                dst.release();
            }
        }
    }
    let (device, cores, shape) = (n150(), Cores::new(1..4, 2..4), [150, 200]);
    let expected: Vec<_> = (0..150 * 200).map(|i| (100 + i / 200 / 32 * 7 + i % 200 / 32) as f32).collect();
    for sharding in [Sharding::height(cores), Sharding::width(cores), Sharding::block(cores)] {
        for orientation in [Orientation::RowMajor, Orientation::ColumnMajor] {
            let t = &device.upload_to(&[100.0; 150 * 200], shape, sharding.with_orientation(orientation)).unwrap();
            device.run(number { columns: 7, t }.on(cores)).unwrap();
            assert!(device.download(t).unwrap() == expected, "{sharding:?}, {orientation:?}");
        }
    }
}

#[test]
fn pages_are_found_wherever_a_tensor_lives() {
    let (device, a) = (n150(), &BufferDef::<Bf16>::tiles("a", 2));
    let elements: Vec<_> = (0..100 * 70).map(|i| (i % 253) as f32).collect();
    let cores = Cores::grid(2, 2);
    let placements = [
        Placement::Dram,
        Placement::L1,
        Sharding::height(cores).into(),
        Sharding::width(cores).into(),
        Sharding::block(cores).into(),
    ];
    for (&from, &to) in placements.iter().zip(placements.iter().cycle().skip(1)) {
        let (x, z) = (&device.upload_to(&elements, [100, 70], from).unwrap(), &device.alloc_in([100, 70], to).unwrap());
        device.run(load { x, a }.on(CORE).with(store { z, c: a }.on(CORE))).unwrap();
        assert!(device.download(z).unwrap() == elements, "from {from} to {to}");
    }
}

#[test]
fn a_core_reads_the_shard_of_another() {
    #[reader]
    fn mirror(noc: Noc0, x: Shard<Input<Row<I32>>>, mut z: Shard<Output<Row<I32>>>) {
        let opposite = noc.locate(Core::new(2 - noc.here().x, 0));
        noc.read(x[..].on(opposite), &mut z[..]);
        noc.read_barrier();
    }
    let (device, cores) = (n150(), Cores::grid(3, 1));
    let x = &device.upload_to(&(0..48).collect::<Vec<_>>(), [6, 8], Sharding::height(cores)).unwrap();
    let z = &device.alloc_in([6, 8], Sharding::height(cores)).unwrap();
    device.run(mirror { x, z }.on(cores)).unwrap();
    assert_eq!(device.download(z).unwrap(), (32..48).chain(16..32).chain(0..16).collect::<Vec<_>>());
}

#[test]
fn a_bank_is_moved_in_one_transfer() {
    #[reader]
    fn by_bank(noc: Noc0, x: Banks<Input<Bf16>>, z: Banks<Output<Bf16>>, mut staging: Scratch<Bf16>) {
        for bank in (noc.here().x..x.banks()).step_by(4) {
            let pages = x.bank(bank).pages();
            noc.read(x.bank(bank).run(0, pages), &mut staging[..pages]);
            noc.read_barrier();
            noc.write(&staging[..pages], z.bank(bank).run(0, pages));
            noc.write_barrier();
        }
    }
    for &board in Board::ALL {
        let (device, staging) = (Device::open(board).unwrap(), &BufferDef::tiles("staging", 5));
        let (x, z) = (&tiles(&device, &counting(29)), &blank(&device, 29));
        device.run(by_bank { x, z, staging }.on(Cores::grid(4, 1))).unwrap();
        assert_eq!(values(z), counting(29), "{board}");
    }
}

#[tt_kernel::program(buffers(table(depth = 1, width = next.page_width()), counts(depth = 1, width = 4), a = 2, c = 1), allow(TT0312))]
mod linked_list {
    use tt_kernel::prelude::*;

    /// Follows a page table to its end, and tells compute how far that was.
    #[reader]
    fn follow(
        noc: Noc0,
        next: Input<Row<I32>>,
        x: Input<Bf16>,
        mut table: Scratch<Row<I32>>,
        mut counts: Producer<Row<U16>>,
        mut a: Producer<Bf16>,
    ) {
        noc.read(next.page(0), &mut table[0]);
        noc.read_barrier();
        let (mut page, mut count) = (0, 0);
        while page >= 0 {
            (page, count) = (table[0].load(page as u32), count + 1);
        }
        let mut message = counts.reserve(1);
        noc.store(&mut message[0], 0, count);
        message.push();
        page = 0;
        for _ in 0..count {
            let mut tile = a.reserve(1);
            noc.read(x.page(page as u32), &mut tile[0]);
            noc.read_barrier();
            tile.push();
            page = table[0].load(page as u32);
        }
    }

    #[compute]
    fn sum(mut regs: DstRegs, mut counts: Consumer<Row<U16>>, mut a: Consumer<Bf16>, mut c: Producer<Bf16>) {
        let message = counts.wait(1);
        let dst = regs.acquire();
        for _ in 0..message[0].load(0) {
            let tile = a.wait(1);
            dst[0].add_tile(&tile[0]);
            tile.pop();
        }
        message.pop();
        crate::common::emit(dst, 1, &mut c);
    }

    #[writer]
    fn write(noc: Noc1, z: Output<Bf16>, mut c: Consumer<Bf16>) {
        let tile = c.wait(1);
        noc.write(&tile[0], z.page(0));
        noc.write_barrier();
        tile.pop();
    }
}

#[test]
fn loaded_values_steer_addresses_and_trip_counts() {
    let device = n150();
    let (x, mut z) = (tiles(&device, &[1.0, 2.0, 4.0, 8.0, 16.0]), blank(&device, 1));
    for (list, sum) in [([3, 0, -1, 2, 0], 13.0), ([-1, 0, 0, 0, 0], 1.0), ([4, 2, 3, -1, 1], 31.0)] {
        let next = device.upload(&list, [5]).unwrap();
        device.run(linked_list::Args { next: &next, x: &x, z: &mut z }.on(CORE)).unwrap();
        assert_eq!(values(&z), [sum]);
    }
}

#[test]
fn stores_round_to_the_format_and_bits_pass_unchanged() {
    #[reader]
    fn update(noc: Noc0, t: InOut<Row<Bf16>>, mut row: Scratch<Row<Bf16>>) {
        noc.read(t.page(0), &mut row[0]);
        noc.read_barrier();
        let (value, bits) = (row[0].load(0), row[0].load_bits(0));
        noc.store(&mut row[0], 1, value + 256.0);
        noc.store_bits(&mut row[0], 2, bits | 0x8000);
        noc.fill(&mut row[0][4..], 0.25);
        noc.write(&row[0], t.page(0));
        noc.write_barrier();
    }
    let device = n150();
    let t = &device.upload(&[1.5; 6], [6]).unwrap();
    device.run(update { t, row: &BufferDef::rows("row", 1, 6) }.on(CORE)).unwrap();
    assert_eq!(device.download(t).unwrap(), [1.5, 258.0, -1.5, 1.5, 0.25, 0.25]);
}

#[test]
fn masks_and_padding_cover_exactly_what_lies_outside() {
    #[reader]
    fn build(noc: Noc0, extent: (u32, u32), mut a: Producer<Bf16>) {
        let mut tiles = a.reserve(2);
        fill_mask(noc, &mut tiles[0], extent, 1.0, -1.0);
        noc.fill(&mut tiles[1], 1.0);
        fill_padding(noc, &mut tiles[1], extent, -1.0);
        tiles.push();
    }
    let (device, a) = (n150(), &BufferDef::tiles("a", 2));
    for extent @ (rows, columns) in [(0, 0), (1, 1), (32, 5), (7, 32), (16, 16), (17, 31), (32, 32), (99, 40)] {
        let z = &blank(&device, 2);
        device.run(build { extent, a }.on(CORE).with(store { z, c: a }.on(CORE))).unwrap();
        let expected = (0..2048).map(|i| if i / 32 % 32 < rows && i % 32 < columns { 1.0 } else { -1.0 });
        assert!(device.download(z).unwrap().into_iter().eq(expected), "{extent:?}");
    }
}
