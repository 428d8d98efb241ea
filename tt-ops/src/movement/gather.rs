//! Building pages from runs of elements, between any layouts and at any alignment.
//!
//! The unit of work is a *piece*: a tile, or up to 1024 elements of a row. Elements are numbered in row-major order.

use std::ops::Range;

use tt_kernel::split;
use tt_runtime::{Arch, Placement, Result};

use crate::Tensor;
use crate::error::word;
use crate::storage::{Pages, either_layout};
use crate::view::{View, in_tiles};

const PIECE: u32 = 1024;

/// Which elements of the destination are gathered.
pub(super) enum Window {
    All,
    /// A range of an axis. The others become zero.
    Only(usize, Range<usize>),
    /// A range of an axis. The others stay as they are.
    Over(usize, Range<usize>),
}

impl Tensor {
    /// Fills a `window` of `to` with this tensor's `elements` in order.
    pub(super) fn gather(&self, name: &str, elements: &View, to: &mut Pages, window: Window) -> Result<()> {
        let shape = to.shape();
        let total = word(shape.iter().product())?;
        let (pieces, keep) = (pieces(to, &window), matches!(window, Window::Over(..)));
        let window = match window {
            Window::All => (total, 0, total),
            Window::Only(axis, range) | Window::Over(axis, range) => {
                let inner: usize = shape[axis + 1..].iter().product();
                (word(shape[axis] * inner)?, word(range.start * inner)?, word(range.len() * inner)?)
            }
        };
        let read_alignment = match (self.placement(), self.context.device().chip().arch()) {
            (Placement::Dram | Placement::DramSharded(_), Arch::Wormhole) => 32,
            (Placement::Dram | Placement::DramSharded(_), Arch::Blackhole) => 64,
            (Placement::L1 | Placement::Sharded(_), _) => 16,
        };
        let alignment = [read_alignment, 16].map(|bytes| bytes / self.format().element_bytes().unwrap_or(1));
        let selection = assemble::Selection { elements: elements.walk()?, window, keep, alignment };
        let count = pieces.count()?;
        let launch = either_layout!(&*self.pages, x => either_layout!(to, y => {
            let args = assemble::Args { x, y, work: split(count), pieces: pieces.walk()?, selection };
            args.on(self.context.cores_for(count))
        }));
        self.context.run_operation(name, launch)
    }
}

/// The pieces of `to` that must be written.
fn pieces(to: &Pages, window: &Window) -> View {
    let shape = to.shape();
    let grid = match to {
        Pages::Tiles(_) => in_tiles(shape),
        Pages::Rows(rows) => {
            let across = rows.page_columns() * rows.page_shape().elements().div_ceil(PIECE);
            [&shape[..shape.len().saturating_sub(1)], &[across as usize]].concat()
        }
    };
    let all = View::of(&grid);
    match (window, to) {
        (Window::Over(axis, range), Pages::Tiles(_)) if axis + 2 >= shape.len() => {
            all.slice(*axis, range.start / 32..range.end.div_ceil(32))
        }
        (Window::Over(axis, range), _) if axis + 1 < shape.len() => all.slice(*axis, range.clone()),
        (Window::Over(axis, range), Pages::Rows(rows)) => {
            let width = rows.page_shape().elements() as usize;
            let piece =
                |column: usize| column / width * width.div_ceil(PIECE as usize) + column % width / PIECE as usize;
            all.slice(*axis, piece(range.start)..piece(range.end - 1) + 1)
        }
        _ => all,
    }
}

#[tt_kernel::program(buffers(built(depth = 2, width = PIECE), stage(depth = STAGED, width = 64)), tensors(
    selection.alignment[0] > 0 && selection.alignment[0].is_multiple_of(4),
    selection.alignment[1] > 0 && selection.alignment[1].is_multiple_of(4),
    selection.window.2 > 0 && selection.window.0 >= selection.window.1 + selection.window.2,
    selection.elements.steps[0].0 > 0,
    x.shape().0 >= selection.elements.end().div_ceil(x.shape().1 * x.shape().2),
    y.pages() >= pieces.end().div_ceil(y.page_width().div_ceil(PIECE))
))]
mod assemble {
    use tt_kernel::prelude::*;

    use super::PIECE;
    use crate::helpers::drain;
    use crate::view::Walk;

    /// How many misaligned runs wait under one barrier.
    const STAGED: u32 = 32;

    /// Which elements go where.
    #[device]
    #[derive(Clone, Copy)]
    pub struct Selection {
        pub elements: Walk,
        /// `(period, start, len)`: of every `period` elements of `y`, `len` are gathered.
        pub window: (u32, u32, u32),
        /// Whether the others stay as they are.
        pub keep: bool,
        /// That of a read from `x` and of one within L1, in elements.
        pub alignment: [u32; 2],
    }

    /// The page that holds a piece, and the piece's first element and length in it.
    #[device]
    fn extent<P: Page>(y: InOut<P>, piece: u32) -> (u32, u32, u32) {
        let per_page = y.page_width().div_ceil(PIECE);
        let start = piece % per_page * PIECE;
        (piece / per_page, start, (y.page_width() - start).min(PIECE))
    }

    /// The page and index of an element, and how many of those that follow it lie right behind it.
    #[device]
    fn find<P: Page>(x: Input<P>, element: u32) -> (u32, u32, u32) {
        let (_, height, width) = x.shape();
        let (row, column) = (element / width, element % width);
        if P::IS_ROW {
            let index = column % x.page_width();
            (row * x.page_columns() + column / x.page_width(), index, (x.page_width() - index).min(width - column))
        } else {
            let tile_row = row / height * height.div_ceil(32) + row % height / 32;
            let index = tile_index(row % height % 32, column % 32);
            (tile_row * x.page_columns() + column / 32, index, (16 - column % 16).min(width - column))
        }
    }

    /// Waits for the reads, and moves each staged run `(from, to, len)` to its place.
    #[device]
    fn unstage<F: Plain>(
        noc: Noc0,
        stage: &Back<[Row<F>]>,
        runs: &[(u32, u32, u32); STAGED as usize],
        count: u32,
        l1_alignment: u32,
        piece: &mut Back<Row<F>>,
    ) {
        noc.read_barrier();
        for slot in 0..count {
            let (from, to, len) = runs[slot as usize];
            if from % l1_alignment == to % l1_alignment {
                noc.read(&stage[slot][from..from + len], &mut piece[to..to + len]);
            } else {
                for i in 0..len {
                    noc.store_bits(piece, to + i, stage[slot].load_bits(from + i));
                }
            }
        }
        noc.read_barrier();
    }

    #[reader]
    fn read<Y: Page<Format: Plain>, X: Page<Format = Y::Format>>(
        noc: Noc0,
        x: Input<X>,
        y: InOut<Y>,
        pieces: Walk,
        selection: Selection,
        work: Span,
        mut stage: Scratch<Row<Y::Format>>,
        mut built: Producer<Row<Y::Format>>,
    ) {
        let Selection { window: (period, window_start, window_len), keep, alignment, .. } = selection;
        let elements = &selection.elements;
        let (_, height, width) = y.shape();
        let (inner_size, inner_stride) = elements.steps[0];
        let mut runs = [(0u32, 0u32, 0u32); STAGED as usize];
        for item in work {
            let (page, start, len) = extent(y, pieces.position(item));
            let (down, across) = (page / y.page_columns(), page % y.page_columns());
            let (first_row, rows, column, columns) = if Y::IS_ROW {
                let column = across * y.page_width() + start;
                (down, 1, column, width.saturating_sub(column).min(len))
            } else {
                let (matrix, row) = (down / height.div_ceil(32), down % height.div_ceil(32) * 32);
                (matrix * height + row, (height - row).min(32), across * 32, (width - across * 32).min(32))
            };

            let mut piece = built.reserve(1);
            if keep {
                noc.read(y.page(page).part(start..start + len), &mut piece[0][..len]);
            } else if rows * columns < len || window_len < period {
                noc.zero(&mut piece[0][..len]);
            }
            noc.read_barrier();

            let mut staged = 0;
            for row in 0..rows {
                let mut done = 0;
                while done < columns {
                    let element = (first_row + row) * width + column + done;
                    let (phase, left) = (element % period, columns - done);
                    if phase < window_start || phase >= window_start + window_len {
                        done += ((window_start + period - phase - 1) % period + 1).min(left);
                        continue;
                    }
                    let number = element / period * window_len + phase - window_start;
                    let (from_page, from, contiguous) = find(x, elements.position(number));
                    let (to, room) = if Y::IS_ROW { (done, left) } else { (tile_index(row, done), 16 - done % 16) };
                    let in_order = if inner_stride == 1 { inner_size - number % inner_size } else { 1 };
                    let mut run = left.min(room).min(contiguous).min(in_order).min(window_start + window_len - phase);
                    if from % alignment[0] == to % alignment[0] {
                        noc.read(x.page(from_page).part(from..from + run), &mut piece[0][to..to + run]);
                    } else {
                        let offset = from % 32;
                        run = run.min(32);
                        noc.read(x.page(from_page).part(from..from + run), &mut stage[staged][offset..offset + run]);
                        runs[staged as usize] = (offset, to, run);
                        staged += 1;
                        if staged == STAGED {
                            unstage(noc, &stage, &runs, staged, alignment[1], &mut piece[0]);
                            staged = 0;
                        }
                    }
                    done += run;
                }
            }
            unstage(noc, &stage, &runs, staged, alignment[1], &mut piece[0]);
            piece.push();
        }
    }

    #[writer]
    fn write<Y: Page<Format: Plain>>(
        noc: Noc1,
        y: InOut<Y>,
        pieces: Walk,
        work: Span,
        mut built: Consumer<Row<Y::Format>>,
    ) {
        for item in work {
            let (page, start, len) = extent(y, pieces.position(item));
            drain(noc, built.wait(1), |piece| noc.write(&piece[0][..len], y.page(page).part(start..start + len)));
        }
        noc.write_barrier();
    }
}
