//! Row 6: from rows to tiles, and back. A block is 32 rows of a few tiles, so each transfer is a part of a row.

use tt_export::Export;
use tt_kernel::{Cores, split};
use tt_runtime::{Device, Result};

use crate::common::{assert_close, floats, record};

/// The tiles of a block.
const BLOCK: u32 = 2;
const SHAPE: [usize; 2] = [96, 128];

#[tt_kernel::program(buffers(rows(depth = 64, width = 32 * BLOCK), tiles = 2 * BLOCK))]
mod to_tiles {
    use tt_kernel::prelude::*;

    use super::BLOCK;
    use crate::steps::write_block;

    #[reader]
    fn read(noc: Noc0, x: Input<Row<Bf16>>, across: u32, work: Span, mut rows: Producer<Row<Bf16>>) {
        for block in work {
            let first = block % across * 32 * BLOCK;
            let mut window = rows.reserve(32);
            for row in 0..32 {
                noc.read(x.page(block / across * 32 + row).part(first..first + 32 * BLOCK), &mut window[row]);
            }
            noc.read_barrier();
            window.push();
        }
    }

    #[compute]
    fn convert(mut regs: DstRegs, work: Span, mut rows: Consumer<Row<Bf16>>, mut tiles: Producer<Bf16>) {
        for _ in work {
            let from = rows.wait(32);
            let mut to = tiles.reserve(BLOCK);
            regs.tilize(&from, &mut to);
            to.push();
            from.pop();
        }
    }

    #[writer]
    fn write(noc: Noc1, y: Output<Bf16>, work: Span, mut tiles: Consumer<Bf16>) {
        for block in work {
            write_block(noc, y, block * BLOCK, BLOCK, BLOCK, &mut tiles);
        }
        noc.write_barrier();
    }
}

#[tt_kernel::program(buffers(tiles = 2 * BLOCK, rows(depth = 64, width = 32 * BLOCK)))]
mod to_rows {
    use tt_kernel::prelude::*;

    use super::BLOCK;
    use crate::steps::read_block;

    #[reader]
    fn read(noc: Noc0, x: Input<Bf16>, work: Span, mut tiles: Producer<Bf16>) {
        for block in work {
            read_block(noc, x, block * BLOCK, BLOCK, BLOCK, &mut tiles);
        }
    }

    #[compute]
    fn convert(mut regs: DstRegs, work: Span, mut tiles: Consumer<Bf16>, mut rows: Producer<Row<Bf16>>) {
        for _ in work {
            let from = tiles.wait(BLOCK);
            let mut to = rows.reserve(32);
            regs.untilize(&from, &mut to);
            to.push();
            from.pop();
        }
    }

    #[writer]
    fn write(noc: Noc1, y: Output<Row<Bf16>>, across: u32, work: Span, mut rows: Consumer<Row<Bf16>>) {
        for block in work {
            let first = block % across * 32 * BLOCK;
            let window = rows.wait(32);
            for row in 0..32 {
                noc.write(&window[row], y.page(block / across * 32 + row).part(first..first + 32 * BLOCK));
            }
            noc.flush();
            window.pop();
        }
        noc.write_barrier();
    }
}

fn assert_unchanged(results: &[f32], values: &[f32]) {
    assert_close(results, &values.iter().copied().map(f64::from).collect::<Vec<_>>(), 0.0);
}

pub fn tilize(device: &Device) -> Result<Export> {
    let values = floats(6, SHAPE[0] * SHAPE[1]);
    let x = &device.upload(&values, SHAPE)?;
    let mut y = device.alloc(SHAPE)?;
    let across = y.page_columns() / BLOCK;
    let work = split(y.pages() / BLOCK);
    let export = record(device, to_tiles::Args { x, y: &mut y, across, work }.on(Cores::grid(2, 1)))?;
    assert_unchanged(&device.download(&y)?, &values);
    Ok(export)
}

pub fn untilize(device: &Device) -> Result<Export> {
    let values = floats(6, SHAPE[0] * SHAPE[1]);
    let x = &device.upload(&values, SHAPE)?;
    let mut y = device.alloc(SHAPE)?;
    let across = x.page_columns() / BLOCK;
    let work = split(x.pages() / BLOCK);
    let export = record(device, to_rows::Args { x, y: &mut y, across, work }.on(Cores::grid(2, 1)))?;
    assert_unchanged(&device.download(&y)?, &values);
    Ok(export)
}
