//! Between whole rows and tiles, through the unpacker and packer. Elements of 16 bits pass them as `u16`.

use tt_kernel::prelude::*;
use tt_kernel::split;
use tt_runtime::{DataFormat, Result};

use crate::Tensor;
use crate::storage::{Rows, Tiles};

impl Tensor {
    pub(super) fn tilize(&self, y: &mut Tiles) -> Result<()> {
        let (block, blocks) = self.blocks(y);
        let x = &self.rows()?.share_bits_as(DataFormat::U16)?;
        let y = &mut y.share_bits_as(DataFormat::U16)?;
        let args = to_tiles::Args { x, y, work: split(blocks), block };
        self.context.run_operation("to_layout", args.on(self.context.cores_for(blocks)))
    }

    pub(super) fn untilize(&self, y: &mut Rows) -> Result<()> {
        let x = &self.tiles()?.share_bits_as(DataFormat::U16)?;
        let y = &mut y.share_bits_as(DataFormat::U16)?;
        let (block, blocks) = self.blocks(x);
        let args = to_rows::Args { x, y, work: split(blocks), block };
        self.context.run_operation("to_layout", args.on(self.context.cores_for(blocks)))
    }

    /// The tiles in a block and the number of blocks. A block divides a row of tiles, and leaves work for every core.
    fn blocks(&self, tiles: &Tiles) -> (u32, u32) {
        let most = tiles.pages().div_ceil(self.context.device().grid().len()).min(8);
        let block = (1..=most).rfind(|&block| tiles.page_columns().is_multiple_of(block)).unwrap_or(1);
        (block, tiles.pages() / block)
    }
}

/// The tensor's elements in block `index`: the first row, the rows, the first column and the columns.
#[device]
fn extent(index: u32, block: u32, (_, height, width): (u32, u32, u32)) -> (u32, u32, u32, u32) {
    let (across, down) = (width.div_ceil(32) / block, height.div_ceil(32));
    let (matrix, row, column) = (index / across / down, index / across % down * 32, index % across * block * 32);
    (matrix * height + row, (height - row).min(32), column, (width - column).min(block * 32))
}

#[tt_kernel::program(buffers(rows(depth = 64, width = 32 * block), tiles = 2 * block), tensors(
    block > 0 && y.page_columns().is_multiple_of(block),
    x.shape() == y.shape(),
    work.end * block <= y.pages()
))]
mod to_tiles {
    use tt_kernel::prelude::*;

    use super::extent;
    use crate::helpers::write_tiles;

    #[reader]
    fn read<F: Plain>(noc: Noc0, x: Input<Row<F>>, work: Span, block: u32, mut rows: Producer<Row<F>>) {
        for index in work {
            let (first, height, column, width) = extent(index, block, x.shape());
            let mut window = rows.reserve(32);
            if height < 32 || width < 32 * block {
                noc.zero(&mut window[..]);
                noc.read_barrier();
            }
            for row in 0..height {
                noc.read(x.page(first + row).part(column..column + width), &mut window[row][..width]);
            }
            noc.read_barrier();
            window.push();
        }
    }

    #[compute]
    fn convert<F: Plain>(mut regs: DstRegs, work: Span, mut rows: Consumer<Row<F>>, mut tiles: Producer<F>) {
        let block = tiles.depth() / 2;
        for _ in work {
            let (from, mut to) = (rows.wait(32), tiles.reserve(block));
            regs.tilize(&from, &mut to);
            from.pop();
            to.push();
        }
    }

    #[writer]
    fn write<F: Plain>(noc: Noc1, y: Output<F>, work: Span, block: u32, mut tiles: Consumer<F>) {
        write_tiles(noc, &mut tiles, y, work.start * block, work.len() * block);
    }
}

#[tt_kernel::program(buffers(tiles = 2 * block, rows(depth = 64, width = 32 * block)), tensors(
    block > 0 && x.page_columns().is_multiple_of(block),
    y.shape() == x.shape(),
    work.end * block <= x.pages()
))]
mod to_rows {
    use tt_kernel::prelude::*;

    use super::extent;
    use crate::helpers::{drain, push_tiles};

    #[reader]
    fn read<F: Plain>(noc: Noc0, x: Input<F>, work: Span, block: u32, mut tiles: Producer<F>) {
        for index in work {
            push_tiles(noc, x, index * block, block, &mut tiles);
        }
    }

    #[compute]
    fn convert<F: Plain>(mut regs: DstRegs, work: Span, mut tiles: Consumer<F>, mut rows: Producer<Row<F>>) {
        let block = tiles.depth() / 2;
        for _ in work {
            let (from, mut to) = (tiles.wait(block), rows.reserve(32));
            regs.untilize(&from, &mut to);
            from.pop();
            to.push();
        }
    }

    #[writer]
    fn write<F: Plain>(noc: Noc1, y: Output<Row<F>>, work: Span, block: u32, mut rows: Consumer<Row<F>>) {
        for index in work {
            let (first, height, column, width) = extent(index, block, y.shape());
            drain(noc, rows.wait(32), |window| {
                for row in 0..height {
                    noc.write(&window[row][..width], y.page(first + row).part(column..column + width));
                }
            });
        }
        noc.write_barrier();
    }
}
