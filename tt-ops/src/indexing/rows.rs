//! Taking whole slices of an axis by their indices.

use tt_kernel::split;
use tt_runtime::{DataFormat, Result};

use super::Bounds;
use crate::error::word;
use crate::movement::Route;
use crate::storage::{check_size, is_block};
use crate::{Storage, Tensor};

const NAME: &str = "index_select";
/// The most elements of a row that move together.
const PIECE: u32 = 1024;

impl Tensor {
    /// The slices along `axis` that the integers `indices` name. It is NumPy's `take` and ONNX's `Gather`.
    ///
    /// In the result's shape, that of `indices` stands in place of the axis. A negative index counts from the end, and
    /// one outside the axis is an error. `bfp8` and `bfp4` give `bf16`.
    ///
    /// ```
    /// use tt_ops::{Board, Context, DataFormat::I32, Tensor};
    ///
    /// let context = Context::open(Board::N150)?;
    /// let x = Tensor::from_slice(&context, &[1, 2, 3, 4, 5, 6], [2, 3], I32)?;
    /// let indices = Tensor::from_slice(&context, &[-1, 0], [2], I32)?;
    /// assert_eq!(x.index_select(1, &indices)?.to_vec::<i32>()?, [3, 1, 6, 4]);
    /// # Ok::<(), tt_ops::Error>(())
    /// ```
    pub fn index_select(&self, axis: isize, indices: &Self) -> Result<Self> {
        self.check_device(NAME, [("tensor of indices", Some(indices))])?;
        let axis = self.axis(NAME, axis)?;
        let bounds = Bounds::new(NAME, indices, self.shape[axis])?;
        let shape = [&self.shape[..axis], indices.shape(), &self.shape[axis + 1..]].concat();
        check_size(&shape)?;
        let format = if is_block(self.format()) { DataFormat::Bf16 } else { self.format() };
        let storage = Storage { format, ..self.storage_for(&shape) };
        if shape.contains(&0) {
            bounds.check(NAME, indices)?;
            return Self::empty(&self.context, &shape, storage);
        }
        let outer: usize = self.shape[..axis].iter().product();
        let (len, count) = (self.shape[axis], indices.shape().iter().product());
        if axis + 1 < self.rank() {
            return self.whole_rows()?.pick_rows(outer, indices, bounds)?.reshape(shape)?.to_with_room(storage);
        }
        // Single elements cannot be moved fast, so the last axis is made the first.
        let there = Route::permuted(&[outer, len], &[1, 0]);
        let columns = Self::assemble(NAME, &[(self, there)], &[len, outer], storage.interleaved().row_major())?;
        let picked = columns.pick_rows(1, indices, bounds)?;
        Self::assemble(NAME, &[(&picked, Route::permuted(&[count, outer], &[1, 0]))], &shape, storage)
    }

    /// Sees its rows as `[outer, len, inner]`, and gives the matrix of those at `[outer, indices, inner]`.
    fn pick_rows(&self, outer: usize, indices: &Self, bounds: Bounds) -> Result<Self> {
        let (x, ids) = (self.rows()?, indices.whole_rows()?);
        let count = word(indices.shape().iter().product())?;
        let inner = x.pages() / word(outer)? / bounds.len;
        let rows = outer.saturating_mul(count as usize).saturating_mul(inner as usize);
        let placement = self.storage().interleaved().placement;
        let mut y = self.context.allocate_rows(self.format(), &[rows, self.width()], placement)?;
        let pieces = word(rows * self.width().div_ceil(PIECE as usize))?;
        let picks = pick::Picks { bounds, count, inner };
        let args = pick::Args { x, ids: ids.rows()?, y: &mut y, work: split(pieces), picks };
        let launched = self.context.run_operation(NAME, args.on(self.context.cores_for(pieces)));
        launched.map_err(|cause| bounds.explain(NAME, indices, cause))?;
        Ok(Self::from_rows(&self.context, y))
    }
}

#[tt_kernel::program(buffers(batch(depth = 1, width = 32), pieces(depth = 2 * BLOCK, width = x.page_width().min(PIECE))))]
mod pick {
    use tt_kernel::prelude::*;

    use super::{Bounds, PIECE};

    /// The pieces that are read under one barrier.
    const BLOCK: u32 = 8;

    #[device]
    #[derive(Clone, Copy)]
    pub struct Picks {
        pub bounds: Bounds,
        /// The number of indices, and the rows that each stands for.
        pub count: u32,
        pub inner: u32,
    }

    /// The row of the result that a piece is in, and its columns.
    #[device]
    fn place(piece: u32, width: u32) -> (u32, Span) {
        let first = piece % width.div_ceil(PIECE) * PIECE;
        (piece / width.div_ceil(PIECE), Span::new(first, width.min(first + PIECE)))
    }

    #[reader]
    fn read<F: Plain, I: Plain>(
        noc: Noc0,
        x: Input<Row<F>>,
        ids: Input<Row<I>>,
        work: Span,
        picks: Picks,
        mut batch: Scratch<Row<I>>,
        mut pieces: Producer<Row<F>>,
    ) {
        let mut loaded = None;
        for start in work.step_by(BLOCK) {
            let mut window = pieces.reserve(BLOCK.min(work.end - start));
            for i in 0..window.len() {
                let (row, columns) = place(start + i, x.page_width());
                let number = row / picks.inner % picks.count;
                // Indices come 32 at a time, which keeps the read aligned on every chip.
                let (line, column) = (number / ids.page_width(), number % ids.page_width());
                let first = column / 32 * 32;
                if loaded != Some((line, first)) {
                    let count = (ids.page_width() - first).min(32);
                    noc.read(ids.page(line).part(first..first + count), &mut batch[0][..count]);
                    noc.read_barrier();
                    loaded = Some((line, first));
                }
                let index = picks.bounds.load(noc, &mut batch[0], column % 32);
                let outer = row / picks.inner / picks.count;
                let page = x.page((outer * picks.bounds.len + index) * picks.inner + row % picks.inner);
                noc.read(page.part(columns), &mut window[i][..columns.len()]);
            }
            noc.read_barrier();
            window.push();
        }
    }

    #[writer]
    fn write<F: Plain>(noc: Noc1, y: Output<Row<F>>, work: Span, mut pieces: Consumer<Row<F>>) {
        for start in work.step_by(BLOCK) {
            let window = pieces.wait(BLOCK.min(work.end - start));
            for i in 0..window.len() {
                let (row, columns) = place(start + i, y.page_width());
                noc.write(&window[i][..columns.len()], y.page(row).part(columns));
            }
            noc.flush();
            window.pop();
        }
        noc.write_barrier();
    }
}
