//! Row 21: a bitonic sort of each row, with the indices of its elements. One core takes a whole row of tiles.
//!
//! The vector unit sorts columns, so the tiles are transposed on the way in and out. First each two tiles are sorted,
//! in turn up and down. Each later stage merges two sorted runs: it compares tiles that are ever nearer to each other,
//! and at last sorts neighbours. The tiles stay in one buffer, and are updated in place.

use tt_export::Export;
use tt_kernel::{Cores, split};
use tt_runtime::{Device, Result};

use crate::common::{assert_close, floats};

#[tt_kernel::program(buffers(
    input = 4, positions = 4, keys = 1 << stages, tags = 1 << stages, sorted = 2, order = 2,
))]
mod bitonic_sort {
    use tt_kernel::prelude::*;

    use crate::steps::{emit, read_page, write_block};

    /// A row has `1 << stages` tiles.
    #[reader]
    #[requires(stages > 0 && stages < 8)]
    fn read(
        noc: Noc0,
        x: Input<Bf16>,
        indices: Output<U16>,
        stages: u32,
        work: Span,
        mut input: Producer<Bf16>,
        mut order: Consumer<U16>,
    ) {
        let width = 1 << stages;
        for row in work {
            for column in 0..width {
                read_page(noc, x, row * width + column, &mut input);
            }
            for column in 0..width {
                let tile = order.wait(1);
                noc.write(&tile[0], indices.page(row * width + column));
                noc.flush();
                tile.pop();
            }
        }
        noc.write_barrier();
    }

    /// The tiles of a row, transposed, and the index of each element.
    #[device]
    struct Tiles {
        keys: Local<Bf16>,
        tags: Local<U16>,
    }

    /// Orders the tiles `pair` of the row: with `is_last` all their elements, and otherwise each with its counterpart.
    #[device]
    fn merge(regs: &mut DstRegs, row: &mut Tiles, width: u32, pair: [u32; 2], descending: bool, is_last: bool) {
        let keys = row.keys.wait(width);
        let tags = row.tags.wait(width);
        let dst = regs.acquire();
        for side in 0..2 {
            dst[2 + side].copy(&tags[pair[side as usize]]);
        }
        for side in 0..2 {
            dst[side].copy(&keys[pair[side as usize]]);
        }
        if is_last {
            dst.sort_columns(descending);
        } else {
            dst.compare_and_swap();
        }
        keys.pop();
        tags.pop();

        let dst = dst.commit();
        let mut keys = row.keys.reserve(width);
        let mut tags = row.tags.reserve(width);
        keys.keep();
        tags.keep();
        // `compare_and_swap` leaves the greater first.
        let first = u32::from(!is_last && !descending);
        for side in 0..2 {
            dst[side ^ first].pack(&mut keys[pair[side as usize]]);
        }
        for side in 0..2 {
            dst[2 + (side ^ first)].pack(&mut tags[pair[side as usize]]);
        }
        dst.release();
        keys.push();
        tags.push();
    }

    #[device]
    fn transpose_back<F: Format>(regs: &mut DstRegs, from: &mut Local<F>, width: u32, to: &mut Producer<F>) {
        let tiles = from.wait(width);
        for column in 0..width {
            let dst = regs.acquire();
            dst[0].transpose(&tiles[column]);
            emit(dst, to);
        }
        tiles.pop();
    }

    #[device]
    struct Ends {
        input: Consumer<Bf16>,
        positions: Consumer<U16>,
        sorted: Producer<Bf16>,
        order: Producer<U16>,
    }

    #[compute]
    fn sort_rows(mut regs: DstRegs, stages: u32, descending: bool, work: Span, mut ends: Ends, mut row: Tiles) {
        let width = 1 << stages;
        for _ in work {
            let mut keys = row.keys.reserve(width);
            let mut tags = row.tags.reserve(width);
            for pair in 0..width / 2 {
                let dst = regs.acquire();
                let values = ends.input.wait(2);
                dst[0].transpose(&values[0]);
                dst[1].transpose(&values[1]);
                values.pop();
                let positions = ends.positions.wait(2);
                dst[2].transpose(&positions[0]);
                dst[3].transpose(&positions[1]);
                positions.pop();
                dst.sort_columns(descending == (pair % 2 == 0));
                let dst = dst.commit();
                dst[0].pack(&mut keys[2 * pair]);
                dst[1].pack(&mut keys[2 * pair + 1]);
                dst[2].pack(&mut tags[2 * pair]);
                dst[3].pack(&mut tags[2 * pair + 1]);
                dst.release();
            }
            keys.push();
            tags.push();

            for stage in 2..=stages {
                for step in (0..stage).rev() {
                    let distance = 1 << step;
                    for tile in 0..width {
                        if tile & distance == 0 {
                            let descends = descending == (tile >> stage & 1 == 0);
                            merge(&mut regs, &mut row, width, [tile, tile + distance], descends, step == 0);
                        }
                    }
                }
            }
            transpose_back(&mut regs, &mut row.keys, width, &mut ends.sorted);
            transpose_back(&mut regs, &mut row.tags, width, &mut ends.order);
        }
    }

    /// Gives each element the number of its column, from `first` on. It stores a few lines, and the NoC repeats them.
    #[device]
    fn number_columns(noc: Noc1, tile: &mut Back<U16>, first: u32) {
        let here = noc.locate(noc.here());
        for face in 0..2 {
            let start = 256 * face;
            for element in 0..32 {
                noc.store(tile, start + element, (first + 16 * face + element % 16) as u16);
            }
            for copy in 1..8 {
                let to = start + 32 * copy;
                noc.read(tile[start..start + 32].on(here), &mut tile[to..to + 32]);
            }
        }
        noc.read_barrier();
        noc.read(tile[0..512].on(here), &mut tile[512..1024]);
        noc.read_barrier();
    }

    #[writer]
    fn write(
        noc: Noc1,
        y: Output<Bf16>,
        stages: u32,
        work: Span,
        mut positions: Producer<U16>,
        mut sorted: Consumer<Bf16>,
    ) {
        let width = 1 << stages;
        for row in work {
            for column in 0..width {
                let mut tile = positions.reserve(1);
                number_columns(noc, &mut tile[0], 32 * column);
                tile.push();
            }
            for column in 0..width {
                write_block(noc, y, row * width + column, 1, 1, &mut sorted);
            }
        }
        noc.write_barrier();
    }
}

/// Sorts `rows` rows of `32 << stages` elements, and returns the export and the cycles.
fn sort_rows(device: &Device, rows: usize, stages: u32, descending: bool) -> Result<(Export, u64)> {
    let columns = 32 << stages;
    let values = floats(21, rows * columns);
    let x = &device.upload(&values, [rows, columns])?;
    let mut y = device.alloc([rows, columns])?;
    let mut indices = device.alloc([rows, columns])?;
    let args =
        bitonic_sort::Args { x, y: &mut y, indices: &mut indices, stages, descending, work: split(x.page_rows()) };
    let (export, report) = Export::with_run(device, args.on(Cores::grid(1, 1)))?;

    let results = device.download(&y)?;
    let indices = device.download(&indices)?;
    for ((row, results), indices) in values.chunks(columns).zip(results.chunks(columns)).zip(indices.chunks(columns)) {
        let mut reference: Vec<_> = row.iter().copied().map(f64::from).collect();
        reference.sort_by(|a, b| if descending { b.total_cmp(a) } else { a.total_cmp(b) });
        assert_close(results, &reference, 0.0);
        assert_close(&indices.iter().map(|&index| row[usize::from(index)]).collect::<Vec<_>>(), &reference, 0.0);
        let mut used = indices.to_vec();
        used.sort_unstable();
        assert!(used.into_iter().eq(0..columns as u16), "an index stands twice");
    }
    Ok((export, report.cycles()))
}

pub fn run(device: &Device) -> Result<Export> {
    sort_rows(device, 64, 3, false).map(|(export, _)| export)
}

#[cfg(test)]
mod tests {
    use tt_runtime::{Board, Device};

    /// `docs/ports.md` gives this figure.
    #[test]
    fn a_tile_row_of_128_takes_the_cycles_that_the_book_says() {
        let cycles = [Board::N150, Board::P150]
            .map(|board| super::sort_rows(&Device::open(board).unwrap(), 32, 2, true).unwrap().1);
        assert_eq!(cycles.map(|cycles| (cycles + 500) / 1000), [26, 25], "{cycles:?}");
    }
}
