//! The reader and the writers of a [pass](super::pass).

use tt_kernel::prelude::*;

use crate::share::own_channel;

/// The most axes beside the two of a rectangle.
pub(super) const MAX_LOOPS: usize = 8;
/// The most elements of a row that are shifted at a time, and the room that they need at any offset.
const SHIFTED: u32 = 64;
pub(super) const SHIFT_WIDTH: u32 = SHIFTED + 8;

/// A tensor's rows, as a kernel finds an element among them.
#[device]
#[derive(Clone, Copy)]
pub struct Grid {
    pub height: u32,
    /// The height with its padding.
    pub stored_height: u32,
    pub width: u32,
}

#[device]
impl Grid {
    /// The row of an element, counting those of padding, and its column.
    fn find(&self, element: u32) -> (u32, u32) {
        let row = element / self.width;
        (row / self.height * self.stored_height + row % self.height, element % self.width)
    }
}

/// All the blocks of a pass. A loop is a length, a stride in the source and a stride in the target.
#[device]
#[derive(Clone, Copy)]
pub struct Blocks {
    pub source: Grid,
    pub target: Grid,
    /// The first element of the first rectangle, on both sides.
    pub first: (i32, i32),
    /// The loops over the rectangles, from the innermost out.
    pub rank: u32,
    pub loops: [(u32, i32, i32); MAX_LOOPS],
    pub rows: (u32, i32, i32),
    pub columns: (u32, i32, i32),
    /// The rows and columns of elements in a block, and those of blocks in a rectangle.
    pub size: (u32, u32),
    pub counts: (u32, u32),
    /// Whether any rectangle starts within its first block, and not at the corner.
    pub has_offsets: bool,
    pub source_is_tiled: bool,
    pub transposes: bool,
    pub row_step: Option<i32>,
}

/// The part of a block's buffer that holds elements, and where the first of them lies on both sides.
#[device]
#[derive(Clone, Copy)]
struct Block {
    rows: Span,
    columns: Span,
    from: u32,
    to: u32,
}

/// What lies in piece number `index`, of `size`, if `len` items come after `offset` others. The second number counts the
/// items in earlier pieces.
#[device]
fn piece(offset: u32, len: u32, size: u32, index: u32) -> (Span, i32) {
    let start = index * size;
    let inside = Span::new(offset.saturating_sub(start), (offset + len).saturating_sub(start).min(size));
    (inside, start.saturating_sub(offset).min(len - 1) as i32)
}

#[device]
impl Blocks {
    fn at(&self, item: u32) -> Block {
        let (mut from, mut to) = self.first;
        let mut rest = item / self.counts.1 / self.counts.0;
        for axis in 0..self.rank {
            let (len, from_stride, to_stride) = self.loops[axis as usize];
            let index = (rest % len) as i32;
            from += index * from_stride;
            to += index * to_stride;
            rest /= len;
        }
        let (mut rows_before, mut columns_before) = (0, 0);
        if self.has_offsets {
            if self.source_is_tiled {
                rows_before = from as u32 / self.source.width % self.source.height % 32;
            } else if self.transposes {
                rows_before = to as u32 % self.target.width % 16;
            }
            columns_before = from as u32 % self.source.width % 32;
        }
        let (rows, down) = piece(rows_before, self.rows.0, self.size.0, item / self.counts.1 % self.counts.0);
        let (columns, across) = piece(columns_before, self.columns.0, self.size.1, item % self.counts.1);
        Block {
            rows,
            columns,
            from: (from + down * self.rows.1 + across) as u32,
            to: (to + down * self.rows.2 + across * self.columns.2) as u32,
        }
    }
}

/// Starts to read a block of a tiled source.
#[device]
pub fn read_tiles<F: Format>(noc: Noc0, x: Input<F>, blocks: &Blocks, item: u32, tiles: &mut Back<[F]>) {
    let block = blocks.at(item);
    let (row, column) = blocks.source.find(block.from);
    for down in 0..block.rows.end.div_ceil(32) {
        let page = (row / 32 + down) * x.page_columns() + column / 32;
        let slot = down * blocks.size.1 / 32;
        for across in 0..block.columns.end.div_ceil(32) {
            noc.read(x.page(page + across), &mut tiles[slot + across]);
        }
    }
}

/// Starts to read a block of a row-major source.
#[device]
pub fn read_rows<F: Plain>(noc: Noc0, x: Input<Row<F>>, blocks: &Blocks, item: u32, rows: &mut Back<[Row<F>]>) {
    let block = blocks.at(item);
    let width = blocks.source.width;
    let (page_width, page_columns) = (x.page_width(), x.page_columns());
    let mut at = block.columns.start;
    // Shards may cut a row into several pages.
    while at < block.columns.end {
        let mut element = block.from + at - block.columns.start;
        let page = element % width / page_width;
        let page_start = page * page_width;
        let len = (block.columns.end - at).min(page_start + page_width - element % width);
        for row in block.rows {
            let index = element % width - page_start;
            noc.read(
                x.page(element / width * page_columns + page).part(index..index + len),
                &mut rows[row][at..at + len],
            );
            element = element.wrapping_add(blocks.rows.1 as u32);
        }
        at += len;
    }
}

/// Pops a core's blocks of `pages`, `burst` at a time, and waits until they have landed. `start` starts the writes of one of them.
#[device]
fn for_each_block<P: Page>(
    noc: Noc1,
    blocks: &Blocks,
    work: Span,
    (burst, pages): (u32, u32),
    from: &mut Consumer<P>,
    mut start: impl FnMut(Block, (u32, u32), &Front<[P]>),
) {
    for first in work.step_by(burst) {
        let len = burst.min(work.end - first);
        let mut window = from.wait(0);
        for index in 0..len {
            // The first block is found while its pages are still on their way.
            let block = blocks.at(first + index);
            let corner = blocks.target.find(block.to);
            window.grow_to(len * pages);
            start(block, corner, &window[index * pages..(index + 1) * pages]);
        }
        noc.flush();
        window.pop();
    }
    noc.write_barrier();
}

/// Writes blocks whose tiles are the target's. Those lie in a row, or once transposed in a column.
#[device]
pub fn write_tiles<F: Format>(
    noc: Noc1,
    y: InOut<F>,
    blocks: &Blocks,
    work: Span,
    bursts: (u32, u32),
    from: &mut Consumer<F>,
) {
    let channel = noc.virtual_channel(own_channel(noc));
    let stride = if blocks.transposes { y.page_columns() } else { 1 };
    for_each_block(noc, blocks, work, bursts, from, |block, (row, column), tiles| {
        let first = row / 32 * y.page_columns() + column / 32;
        for index in 0..block.columns.end.div_ceil(32) {
            channel.write(&tiles[index], y.page(first + index * stride));
        }
    });
}

/// Some rows of a block, within one row of its tiles, and a run of columns that lie together on both sides.
#[device]
#[derive(Clone, Copy)]
struct Strip {
    rows: Span,
    column: u32,
    len: u32,
    /// The row and the column of its first element in the target, and the rows from each to the next.
    to: (u32, u32),
    row_step: u32,
}

/// Calls `visit` with each strip of a block. No strip is longer than `longest`.
#[device]
fn for_each_strip<P: Page>(y: InOut<P>, blocks: &Blocks, block: Block, longest: u32, mut visit: impl FnMut(Strip)) {
    let (rows, columns) = if blocks.transposes { (block.columns, block.rows) } else { (block.rows, block.columns) };
    let row_stride = if blocks.transposes { blocks.columns.2 } else { blocks.rows.2 } as u32;
    let (together, row_step) = blocks.row_step.map_or((1, 0), |step| (32, step as u32));
    let mut row = rows.start;
    while row < rows.end {
        let end = (row / together * together + together).min(rows.end);
        let first = block.to + (row - rows.start) * row_stride;
        let mut column = columns.start;
        while column < columns.end {
            let to = blocks.target.find(first + column - columns.start);
            let room =
                if P::IS_ROW { y.page_width() - to.1 % y.page_width() } else { 16 - (to.1 % 16).max(column % 16) };
            let len = (columns.end - column).min(blocks.target.width - to.1).min(room).min(longest);
            visit(Strip { rows: Span::new(row, end), column, len, to, row_step });
            column += len;
        }
        row = end;
    }
}

/// The page and the index of an element, in a grid of pages that has `page_columns`.
#[device]
fn locate<P: Page>(y: InOut<P>, (row, column): (u32, u32)) -> (u32, u32) {
    if P::IS_ROW {
        (row * y.page_columns() + column / y.page_width(), column % y.page_width())
    } else {
        (row / 32 * y.page_columns() + column / 32, tile_index(row % 32, column % 32))
    }
}

/// Starts to write a strip whose ends are aligned alike.
#[device]
fn write_strip<P: Page<Format: Plain>>(noc: Noc1, y: InOut<P>, strip: Strip, pages: &Front<[P]>) {
    let Strip { rows, column, len, to, row_step } = strip;
    let channel = noc.virtual_channel(own_channel(noc));
    if P::IS_ROW {
        let (mut page, index) = locate(y, to);
        let page_step = row_step * y.page_columns();
        for row in rows {
            channel.write(&pages[row][column..column + len], y.page(page).part(index..index + len));
            page = page.wrapping_add(page_step);
        }
        return;
    }
    // The tiles of a block lie in one row or in one column.
    let tile = &pages[rows.start / 32 + column / 32];
    let (from_column, to_column) = (column % 32 / 16 * 256 + column % 16, to.1 % 32 / 16 * 256 + to.1 % 16);
    let (page_column, page_columns) = (to.1 / 32, y.page_columns());
    let joins = row_step == 1 && len == 16;
    let (mut row, mut to_row) = (rows.start % 32, to.0);
    let end = row + rows.len();
    while row < end {
        // The rows of a face follow each other.
        let count = if joins { (16 - (row % 16).max(to_row % 16)).min(end - row) } else { 1 };
        let from = (row + (row & 16)) * 16 + from_column;
        let index = (to_row % 32 + (to_row & 16)) * 16 + to_column;
        let page = y.page(to_row / 32 * page_columns + page_column);
        channel.write(&tile[from..from + count * len], page.part(index..index + count * len));
        row += count;
        to_row = to_row.wrapping_add(count * row_step);
    }
}

/// Starts to write a strip, whose rows are each first copied to a row of `shifted`, where they are aligned.
#[device]
fn shift_strip<P: Page<Format: Plain>>(
    noc: Noc1,
    y: InOut<P>,
    strip: Strip,
    pages: &Front<[P]>,
    shifted: &mut Back<[Row<P::Format>]>,
) {
    let Strip { rows, column, len, to, row_step } = strip;
    for row in rows {
        let (page, index) = locate(y, (to.0 + (row - rows.start) * row_step, to.1));
        let source = &pages[if P::IS_ROW { row } else { row / 32 + column / 32 }];
        let from = if P::IS_ROW { column } else { tile_index(row % 32, column % 32) };
        let (stage, offset) = (&mut shifted[row % 32], index % 8);
        for i in 0..len {
            noc.store_bits(stage, offset + i, source.load_bits(from + i));
        }
        noc.write(&stage[offset..offset + len], y.page(page).part(index..index + len));
    }
    noc.flush();
}

/// Writes blocks whose runs are all aligned.
#[device]
pub fn write_runs<P: Page<Format: Plain>>(
    noc: Noc1,
    y: InOut<P>,
    blocks: &Blocks,
    work: Span,
    bursts: (u32, u32),
    from: &mut Consumer<P>,
) {
    for_each_block(noc, blocks, work, bursts, from, |block, _, pages| {
        for_each_strip(y, blocks, block, u32::MAX, |strip| write_strip(noc, y, strip, pages));
    });
}

/// Writes any blocks.
#[device]
pub fn write_shifted_runs<P: Page<Format: Plain>>(
    noc: Noc1,
    y: InOut<P>,
    blocks: &Blocks,
    work: Span,
    bursts: (u32, u32),
    from: &mut Consumer<P>,
    shifted: &mut Back<[Row<P::Format>]>,
) {
    for_each_block(noc, blocks, work, bursts, from, |block, _, pages| {
        for_each_strip(y, blocks, block, SHIFTED, |strip| {
            // Eight elements are a multiple of 16 bytes.
            if locate(y, strip.to).1 % 8 == strip.column % 8 {
                write_strip(noc, y, strip, pages);
            } else {
                shift_strip(noc, y, strip, pages, shifted);
            }
        });
    });
}
