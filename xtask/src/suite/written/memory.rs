//! Every kind of tensor and page.

use tt_export::Export;
use tt_kernel::{Core, Cores};
use tt_runtime::{Any, Bf16, Bfp8, DataFormat, Device, F32, I32, Orientation, Placement, Result, Row, Sharding, U16};

use super::{floats, record, words};

#[tt_kernel::program(buffers(ring = 6))]
mod by_bank {
    use tt_kernel::prelude::*;

    /// Keeps two runs in flight, each under its own id. The window wraps round the buffer's end.
    #[reader]
    fn read(noc: Noc1, x: Banks<Input<Bfp8>>, mut ring: Producer<Bfp8>) {
        let mut window = ring.reserve(2);
        noc.transaction(0).read(x.bank(0).run(0, 2), &mut window[..]);
        for bank in 1..x.banks() {
            window.grow_to(4);
            noc.transaction(bank).read(x.bank(bank).run(bank % 2, 2), &mut window[2..4]);
            noc.transaction(bank - 1).read_barrier();
            window.push_first(2);
        }
        noc.read_barrier();
        window.push();
    }

    #[writer]
    fn write(noc: Noc0, y: Banks<Output<Bfp8>>, mut ring: Consumer<Bfp8>) {
        for bank in (0..y.banks()).rev() {
            let (pages, tagged) = (ring.wait(2), noc.transaction(15 - bank));
            tagged.write(&pages[..], y.bank(bank).run(0, y.bank(bank).pages()));
            if bank % 2 == 0 {
                tagged.flush()
            } else {
                tagged.write_barrier()
            }
            pages.pop();
        }
        noc.write_barrier();
    }
}

/// DRAM banks and transaction ids, with each processor on the NoC that the other usually has.
pub fn banks(device: &Device) -> Result<Export> {
    let width = 32 * device.chip().dram_banks() as usize;
    let x = device.upload::<Bfp8>(&floats(96 * width), [96, width])?;
    let mut y = device.alloc::<Bfp8>([64, width])?;
    record(device, by_bank::Args { x: &x, y: &mut y }.on(Core::new(1, 1)))
}

#[tt_kernel::program(buffers(lines(depth = 4, width = 40), odd(depth = 1, width = 13)))]
mod by_row {
    use tt_kernel::prelude::*;

    /// The rows of the shards lie closer together than those of the buffer.
    #[reader]
    fn gather(
        noc: Noc0,
        far: Input<Row<Bf16>>,
        near: Input<Row<Bf16>>,
        own: Shard<Input<Row<Bf16>>>,
        mut out: Shard<Output<Row<Bf16>>>,
        mut lines: Scratch<Row<Bf16>>,
    ) {
        for row in 0..own.pages() {
            noc.read(&own[row], &mut lines[row]);
        }
        noc.read_barrier();
        for row in 1..3 {
            let source = if (row + noc.here().x) % 2 == 0 { far } else { near };
            noc.read(source.page(source.pages() - row).part(32..), &mut lines[row][..source.page_width() - 32]);
        }
        noc.read(far.page(0).part(..noc.here().x), &mut lines[0][..noc.here().x]);
        noc.read_barrier();
        for row in 0..out.pages() {
            noc.write(&lines[row], &mut out[row]);
        }
        noc.write_barrier();
    }

    #[writer(when = core.x == 0)]
    fn reverse(noc: Noc1, narrow: InOut<Row<U16>>, mut odd: Scratch<Row<U16>>) {
        for row in 1..narrow.page_rows() {
            noc.read(narrow.page(row), &mut odd[0]);
            noc.read_barrier();
            noc.write(&odd[0], narrow.page(row - 1));
            noc.write_barrier();
        }
    }
}

/// Row-major pages in DRAM, in L1 and in shards; parts of them; and a tensor that is chosen at run time.
pub fn rows(device: &Device) -> Result<Export> {
    let cores = Cores::grid(2, 1);
    let far = device.upload::<Row<Bf16>>(&floats(30 * 50), [30, 50])?;
    let near = device.upload_to::<Row<Bf16>>(&floats(150 * 44), [3, 50, 44], Placement::L1)?;
    let own = device.upload_to::<Row<Bf16>>(&floats(4 * 80), [4, 80], Sharding::width(cores))?;
    let mut out = device.alloc_in::<Row<Bf16>>([8, 40], Sharding::height(cores))?;
    let halves: Vec<_> = words(15 * 13).into_iter().map(|word| word as u16).collect();
    let mut narrow = device.upload::<Row<U16>>(&halves, [15, 13])?;
    record(device, by_row::Args { far: &far, near: &near, own: &own, out: &mut out, narrow: &mut narrow }.on(cores))
}

#[tt_kernel::program(buffers(tile = 1))]
mod reshard {
    use tt_kernel::prelude::*;

    #[reader]
    fn fetch<F: Format>(noc: Noc0, blocks: Input<F>, mut tall: Shard<Output<F>>) {
        for row in 0..tall.page_rows() {
            for column in 0..tall.page_columns() {
                let page = (tall.first_row() + row) * blocks.page_columns() + tall.first_column() + column;
                let slot = row * tall.stride() + column;
                noc.read(blocks.page(page), &mut tall[slot]);
            }
        }
        noc.read_barrier();
    }

    #[writer]
    fn scatter<F: Format>(noc: Noc1, blocks: Input<F>, wide: Output<F>, work: Span, mut tile: Scratch<F>) {
        for page in work.rev() {
            noc.read(blocks.page(page), &mut tile[0]);
            noc.read_barrier();
            noc.write(&tile[0], wide.page(page));
            noc.write_barrier();
        }
    }
}

/// The three kinds of shard with ragged edges, in a format that is chosen at launch. Some cores have no shard.
pub fn shards(device: &Device) -> Result<Export> {
    let (shape, format) = ([150, 90], DataFormat::F32);
    let blocks = Sharding::block(Cores::new(1..4, 2..4)).with_orientation(Orientation::ColumnMajor);
    let blocks = device.upload_as::<Any>(format, &floats(150 * 90), shape, blocks)?;
    let mut tall = device.alloc_as::<Any>(format, shape, Sharding::height(Cores::grid(2, 2)))?;
    let mut wide = device.alloc_as::<Any>(format, shape, Sharding::width(Cores::new(4..6, 0..1)))?;
    let work = tt_kernel::split(blocks.pages());
    record(device, reshard::Args { blocks: &blocks, tall: &mut tall, wide: &mut wide, work }.on(Cores::grid(3, 2)))
}

#[tt_kernel::program(buffers(mask = 2))]
mod by_element {
    use tt_kernel::prelude::*;

    #[reader]
    fn convert(
        noc: Noc0,
        mut singles: Shard<InOut<Row<F32>>>,
        mut halves: Shard<Output<Row<Bf16>>>,
        mut signed: Shard<InOut<Row<I32>>>,
        mut short: Shard<Output<Row<U16>>>,
    ) {
        noc.fill(&mut halves[..], -2.5);
        noc.fill(&mut short[..], 7);
        for index in 0..singles.width() {
            let value = singles[0].load(index);
            noc.store(&mut halves[0], index, value);
            let rounded = halves[0].load(index);
            noc.store(&mut singles[1], index, rounded * 0.5);
            let whole = signed[0].load(index);
            noc.store(&mut signed[1], index, whole / 3);
            noc.store_bits(&mut short[0], index, singles[0].load_bits(index));
            let low = short[0].load(index);
            noc.store(&mut signed[0], index, i32::from(low) - 40000);
        }
    }

    #[writer]
    fn build(noc: Noc1, tiles: Output<Bf16>, mut mask: Scratch<Bf16>) {
        fill_scaler(noc, &mut mask[0], 1.0 / 3.0);
        fill_mask(noc, &mut mask[1], (19, 21), 0.0, f32::NEG_INFINITY);
        noc.write(&mask[0], tiles.page(0));
        noc.write(&mask[1], tiles.page(1));
        noc.write_barrier();
    }
}

/// Loads, stores and fills in every format, on floats of all bit patterns.
pub fn elements(device: &Device) -> Result<Export> {
    let (core, shape) = (Core::new(0, 0), [2, 64]);
    let here = Sharding::height(core.into());
    let edges = [0x3F80_8000, 0x3F81_8000, 0x7F7F_FFFF, 0xFF80_0000, 0x8000_0000, 0x0000_8001];
    let bits = edges.into_iter().chain(words(122).into_iter().map(|word| word & !(1 << 27)));
    let mut singles = device.upload_to::<Row<F32>>(&bits.map(f32::from_bits).collect::<Vec<_>>(), shape, here)?;
    let integers: Vec<_> = words(128).into_iter().map(u32::cast_signed).collect();
    let mut signed = device.upload_to::<Row<I32>>(&integers, shape, here)?;
    let (mut halves, mut short) = (device.alloc_in(shape, here)?, device.alloc_in(shape, here)?);
    let mut tiles = device.alloc::<Bf16>([32, 64])?;
    let (singles, halves, signed, short) = (&mut singles, &mut halves, &mut signed, &mut short);
    record(device, by_element::Args { singles, halves, signed, short, tiles: &mut tiles }.on(core))
}
