//! The values of semaphores, stateful transfers, virtual channels, loopback, bytes, and the less usual shards.

use tt_export::Export;
use tt_runtime::{Bf16, Core, Cores, Device, DramSharding, Orientation, Result, Row, ShardScheme, Sharding, U8, U32};

use super::{floats, record, words};

#[tt_kernel::program(buffers(inbox(depth = 4, width = 16)))]
#[requires(launch == Cores::grid(4, 1))]
mod fields {
    use tt_kernel::prelude::*;

    #[reader(when = core.x > 0)]
    fn report(noc: Noc0, x: Input<Row<U32>>, mut inbox: Scratch<Row<U32>>, arrived: Semaphore) {
        let me = noc.here().x;
        let root = noc.locate(Core::new(0, 0));
        noc.read(x.page(me), &mut inbox[me]);
        noc.read_barrier();
        noc.write(&inbox[me], inbox[me].on(root));
        noc.write_barrier();
        noc.increment(arrived, root, me << (4 * me));
        noc.atomic_barrier();
    }

    #[reader(when = core.x == 0)]
    fn collect(noc: Noc0, y: Output<Row<U32>>, mut inbox: Scratch<Row<U32>>, arrived: Semaphore) {
        for from in (1..4).rev() {
            arrived.wait_field(4 * from..4 * from + 4, 1);
            noc.write(&inbox[from], y.page(from));
        }
        noc.fill(&mut inbox[0], arrived.load());
        noc.write(&inbox[0], y.page(0));
        noc.write_barrier();
    }
}

/// Three counters in one semaphore, and a load of it.
pub fn semaphore_fields(device: &Device) -> Result<Export> {
    let x = device.upload::<Row<U32>>(&words(64), [4, 16])?;
    let mut y = device.alloc::<Row<U32>>([4, 16])?;
    let export = record(device, fields::Args { x: &x, y: &mut y }.on(Cores::grid(4, 1)))?;
    assert_eq!(device.download(&y)?, [&[0x3210; 16], &words(64)[16..]].concat());
    Ok(export)
}

#[tt_kernel::program(buffers(rows(depth = 8, width = 32)))]
mod reverse {
    use tt_kernel::prelude::*;

    #[reader]
    fn turn(noc: Noc0, x: Shard<Input<Row<U32>>>, y: Output<Row<U32>>, mut rows: Scratch<Row<U32>>) {
        let holder = noc.locate(Core::new(0, 0));
        noc.set_read_state(x[0].on(holder));
        for row in 0..8 {
            noc.transaction(row % 2).read_with_state(x[7 - row].on(holder), &mut rows[row]);
        }
        noc.read_barrier();
        noc.set_write_state(y.page(0).part(0..8));
        for row in 0..8 {
            for first in (0..32).step_by(8) {
                noc.write_with_state(&rows[row][first..first + 8], y.page(row).part(24 - first..32 - first));
            }
        }
        noc.write_barrier();
    }
}

/// Rows from another core's shard, and parts of rows to a DRAM bank.
pub fn stateful(device: &Device) -> Result<Export> {
    let x = device.upload_to::<Row<U32>>(&words(256), [8, 32], Sharding::height(Cores::grid(1, 1)))?;
    let mut y = device.alloc_in::<Row<U32>>([8, 32], DramSharding::height(1))?;
    let export = record(device, reverse::Args { x: &x, y: &mut y }.on(Core::new(1, 0)))?;
    assert_eq!(device.download(&y)?, words(256).rchunks(8).flatten().copied().collect::<Vec<_>>());
    Ok(export)
}

#[tt_kernel::program(buffers(tiles = 4))]
#[requires(launch == Cores::grid(2, 1))]
mod relay {
    use tt_kernel::prelude::*;

    #[reader(when = core.x == 0)]
    fn send(noc: Noc0, x: Input<Bf16>, mut tiles: Scratch<Bf16>, came: [Semaphore; 4], done: Semaphore) {
        let next = noc.locate(Core::new(1, 0));
        for tile in 0..4 {
            noc.virtual_channel(tile).transaction(3).read(x.page(tile), &mut tiles[tile]);
        }
        noc.transaction(3).read_barrier();
        for tile in 0..4 {
            let channel = noc.virtual_channel(3 - tile);
            channel.write(&tiles[tile], tiles[tile].on(next));
            channel.set(came[tile as usize], next, 1);
        }
        noc.virtual_channel(2).increment(done, next, 1);
        noc.write_barrier();
        noc.atomic_barrier();
    }

    #[writer(when = core.x == 1)]
    fn store(noc: Noc1, y: Output<Bf16>, tiles: Scratch<Bf16>, came: [Semaphore; 4], done: Semaphore) {
        for tile in 0..4 {
            came[tile as usize].wait_eq(1);
            let channel = noc.virtual_channel(tile);
            channel.set_write_state(y.page(tile));
            channel.write_with_state(&tiles[tile], y.page(tile));
        }
        done.wait_eq(1);
        noc.write_barrier();
    }
}

/// Every kind of transfer, on every virtual channel.
pub fn channels(device: &Device) -> Result<Export> {
    let x = device.upload::<Bf16>(&floats(4096), [32, 128])?;
    let mut y = device.alloc::<Bf16>([32, 128])?;
    let export = record(device, relay::Args { x: &x, y: &mut y }.on(Cores::grid(2, 1)))?;
    assert_eq!(device.download(&y)?, floats(4096));
    Ok(export)
}

#[tt_kernel::program(buffers(tiles = 2, own = 1))]
#[requires(launch == Cores::grid(3, 1))]
mod spread {
    use tt_kernel::prelude::*;

    #[reader]
    fn share(
        noc: Noc0,
        x: Input<Bf16>,
        y: Output<Bf16>,
        mut tiles: Scratch<Bf16>,
        mut own: Scratch<Bf16>,
        came: Semaphore,
    ) {
        let me = noc.here().x;
        if me == 1 {
            noc.read(x.page(0), &mut own[0]);
            noc.read_barrier();
            // The first rectangle is this core alone.
            for (tile, width) in [(0, 0), (1, 1)] {
                let cores = noc.cover(Cores::row(0, 1 - width..2 + width));
                noc.multicast_into_linked(&own[0], &mut tiles[tile], cores);
                noc.multicast_set_all(came, cores, tile + 1);
                came.wait_eq(tile + 1);
            }
            noc.write(&tiles[0], y.page(3));
        }
        came.wait_eq(2);
        noc.write(&tiles[1], y.page(me));
        noc.write_barrier();
    }
}

/// A linked multicast that reaches its sender, whose flag tells the sender too.
pub fn loopback(device: &Device) -> Result<Export> {
    let x = device.upload::<Bf16>(&floats(1024), [32, 32])?;
    let mut y = device.alloc::<Bf16>([128, 32])?;
    let export = record(device, spread::Args { x: &x, y: &mut y }.on(Cores::grid(3, 1)))?;
    assert_eq!(device.download(&y)?, floats(1024).repeat(4));
    Ok(export)
}

#[tt_kernel::program(buffers(text(depth = 2, width = 37), tile = 1))]
mod mirror {
    use tt_kernel::prelude::*;

    #[reader]
    fn edit(
        noc: Noc0,
        x: Input<Row<U8>>,
        y: Output<Row<U8>>,
        z: Output<U8>,
        mut text: Scratch<Row<U8>>,
        mut tile: Scratch<U8>,
    ) {
        noc.fill(&mut tile[0], 200);
        for row in 0..x.pages() {
            noc.read(x.page(row), &mut text[0]);
            noc.read_barrier();
            for at in 0..37 {
                let byte = text[0].load(at);
                noc.store(&mut text[1], 36 - at, byte.wrapping_add(1));
            }
            noc.store_bits(&mut tile[0], tile_index(row, 17), text[1].load_bits(0));
            noc.write(&text[1], y.page(row));
            noc.flush();
        }
        noc.write(&tile[0], z.page(0));
        noc.write_barrier();
    }
}

/// Rows of an odd number of bytes, and a tile of bytes.
pub fn bytes(device: &Device) -> Result<Export> {
    let text: Vec<u8> = words(3 * 37).into_iter().map(|word| word as u8).collect();
    let x = device.upload::<Row<U8>>(&text, [3, 37])?;
    let mut y = device.alloc::<Row<U8>>([3, 37])?;
    let mut z = device.alloc::<U8>([32, 32])?;
    let export = record(device, mirror::Args { x: &x, y: &mut y, z: &mut z }.on(Core::new(0, 0)))?;
    let mirrored: Vec<_> = text.chunks(37).flat_map(|row| row.iter().rev().map(|byte| byte.wrapping_add(1))).collect();
    assert_eq!(device.download(&y)?, mirrored);
    assert_eq!(device.download(&z)?[2 * 32 + 16..][..2], [200, mirrored[2 * 37]]);
    Ok(export)
}

#[tt_kernel::program(buffers(tiles = 6))]
mod copy_shards {
    use tt_kernel::prelude::*;

    #[reader]
    fn copy(noc: Noc0, x: Input<Bf16>, y: Output<Bf16>, z: Output<Bf16>, mut tiles: Scratch<Bf16>, work: Span) {
        for shard in work {
            noc.read(x.shard_run(shard, 0, 2), &mut tiles[0..2]);
            noc.read(x.shard_run(shard, 2, 4), &mut tiles[2..6]);
            noc.read_barrier();
            noc.write(&tiles[..], y.shard_run(shard, 0, 6));
            for slot in 0..6 {
                let column = 2 * shard + slot % 2;
                if column < z.page_columns() {
                    noc.write(&tiles[slot], z.page(slot / 2 * z.page_columns() + column));
                }
            }
            noc.write_barrier();
        }
    }
}

/// Whole shards and single pages, in DRAM and in L1. The last shard is half empty.
pub fn dram_shards(device: &Device) -> Result<Export> {
    let shape = [96, 9 * 32];
    let values = floats(96 * 9 * 32);
    let x = device.upload_to::<Bf16>(&values, shape, DramSharding::width(5))?;
    let mut y = device.alloc_in::<Bf16>(shape, Sharding::width(Cores::grid(3, 2)))?;
    let mut z = device.alloc_in::<Bf16>(shape, DramSharding::height(3))?;
    let args = copy_shards::Args { x: &x, y: &mut y, z: &mut z, work: tt_kernel::split(5) };
    let export = record(device, args.on(Cores::grid(2, 1)))?;
    assert_eq!([device.download(&y)?, device.download(&z)?], [values.clone(), values]);
    Ok(export)
}

#[tt_kernel::program]
mod unshard {
    use tt_kernel::prelude::*;

    #[writer]
    fn store(noc: Noc1, x: Shard<Input<Bf16>>, y: Output<Bf16>) {
        for row in 0..x.page_rows() {
            noc.write(&x[row], y.page(x.first_row() + row));
        }
        noc.write_barrier();
    }
}

/// Rectangles that are not in the grid's order, each filled down its columns, and an output that fills them by rows.
pub fn scattered_shards(device: &Device) -> Result<Export> {
    let cores = [Cores::new(3..5, 1..3), Core::new(0, 3).into(), Cores::new(0..2, 0..2)];
    let sharding = Sharding::over(ShardScheme::Height, cores);
    let values = floats(15 * 1024);
    let x = device.upload_to::<Bf16>(&values, [15 * 32, 32], sharding.with_orientation(Orientation::ColumnMajor))?;
    let mut y = device.alloc_in::<Bf16>([15 * 32, 32], sharding)?;
    let export = record(device, unshard::Args { x: &x, y: &mut y }.on(sharding.rectangles()))?;
    assert_eq!(device.download(&y)?, values);
    Ok(export)
}
