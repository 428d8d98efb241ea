//! Reshape, permute, transpose and slice.

use std::ops::{Bound, Range, RangeBounds};

use tt_runtime::Result;

use crate::error::bad_shape;
use crate::storage::is_block;
use crate::view::{View, in_tiles, matrix_size};
use crate::{Layout, Tensor};

impl Tensor {
    /// The same elements, in the same order, in another shape.
    ///
    /// It shares this tensor's memory if no element has to move: if the last dimension stays and, for tiles, the one
    /// before it stays or is a multiple of 32 in both shapes.
    pub fn reshape(&self, shape: impl AsRef<[usize]>) -> Result<Self> {
        let (shape, count) = (shape.as_ref(), self.shape.iter().product::<usize>());
        if shape.iter().try_fold(1usize, |product, &side| product.checked_mul(side)) != Some(count) {
            let message = format!("cannot reshape {:?} to {shape:?}: the number of elements differs", self.shape);
            return bad_shape(message, format!("choose dimensions whose product is {count}"));
        }
        let ([old_height, old_width], [height, width]) = (matrix_size(&self.shape), matrix_size(shape));
        let same_padding = old_height == height || old_height % 32 == 0 && height % 32 == 0;
        if old_width == width && (same_padding || self.layout() == Layout::RowMajor) {
            return Ok(Self::new(&self.context, self.pages.share_as(shape)?));
        }
        let regroups = old_width != width && (old_width % 16 != 0 || width % 16 != 0);
        self.rearrange("reshape", shape, &View::of(shape), None, regroups)
    }

    /// Swaps two axes.
    pub fn transpose(&self, first: isize, second: isize) -> Result<Self> {
        let mut order: Vec<usize> = (0..self.rank()).collect();
        order.swap(self.axis("transpose", first)?, self.axis("transpose", second)?);
        self.reorder("transpose", &order)
    }

    /// Reorders the axes: axis `i` of the result is axis `axes[i]` of this tensor.
    ///
    /// ```
    /// use tt_ops::{Board, Context, DataFormat, Tensor};
    ///
    /// let context = Context::open(Board::N150)?;
    /// let x = Tensor::from_slice(&context, &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0], [1, 2, 3], DataFormat::Bf16)?;
    /// let y = x.permute([2, 0, 1])?;
    /// assert_eq!(y.shape(), [3, 1, 2]);
    /// assert_eq!(y.to_vec::<f32>()?, [1.0, 4.0, 2.0, 5.0, 3.0, 6.0]);
    /// # Ok::<(), tt_ops::Error>(())
    /// ```
    pub fn permute(&self, axes: impl AsRef<[isize]>) -> Result<Self> {
        let axes = axes.as_ref();
        let order = axes.iter().map(|&axis| self.axis("permute", axis)).collect::<Result<Vec<_>>>()?;
        if order.len() != self.rank() || (0..self.rank()).any(|axis| !order.contains(&axis)) {
            let message = format!("`permute` is given axes {axes:?} of a tensor of shape {:?}", self.shape);
            return bad_shape(message, format!("name each of its {} axes once", self.rank()));
        }
        self.reorder("permute", &order)
    }

    fn reorder(&self, name: &str, order: &[usize]) -> Result<Self> {
        if order.is_sorted() {
            return Ok(self.clone());
        }
        let (last, shape) = (self.rank() - 1, order.iter().map(|&axis| self.shape[axis]).collect::<Vec<_>>());
        let (tiles, new_last) = (View::of(&in_tiles(&self.shape)).permute(order), order[last]);
        if new_last != last && is_block(self.format()) {
            return self.addressable_if(true)?.reorder(name, order);
        }
        if new_last == last || self.layout() != Layout::Tile || !self.has_16_bits() {
            let tiles = order.ends_with(&[last - 1, last]).then_some(tiles);
            return self.rearrange(name, &shape, &View::of(&self.shape).permute(order), tiles, false);
        }
        if order.ends_with(&[last, last - 1]) {
            return self.transpose_tiles(name, &tiles, &shape);
        }
        // Rows move far faster than single elements: bring the two axes together, transpose, and part them again.
        let mut steps: Vec<usize> = order.iter().copied().filter(|&axis| axis != last && axis != new_last).collect();
        steps.extend([new_last, last]);
        let transposed = self.reorder(name, &steps)?.transpose(-2, -1)?;
        steps.swap(last - 1, last);
        let rest: Vec<usize> = order.iter().filter_map(|axis| steps.iter().position(|step| step == axis)).collect();
        transposed.reorder(name, &rest)?.to(self.storage_for(&shape))
    }

    /// The elements whose index along `axis` is in `range`.
    ///
    /// ```
    /// use tt_ops::{Board, Context, DataFormat, Tensor};
    ///
    /// let context = Context::open(Board::N150)?;
    /// let x = Tensor::from_slice(&context, &[1, 2, 3, 4, 5, 6], [2, 3], DataFormat::I32)?;
    /// assert_eq!(x.slice(-1, 1..)?.to_vec::<i32>()?, [2, 3, 5, 6]);
    /// # Ok::<(), tt_ops::Error>(())
    /// ```
    pub fn slice(&self, axis: isize, range: impl RangeBounds<usize>) -> Result<Self> {
        let axis = self.axis("slice", axis)?;
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => last.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => self.shape[axis],
        };
        if start >= end || end > self.shape[axis] {
            let message = format!("cannot slice {start}..{end} from axis {axis} of shape {:?}", self.shape);
            return bad_shape(message, format!("choose a range within 0..{} that is not empty", self.shape[axis]));
        }
        let mut shape = self.shape.clone();
        shape[axis] = end - start;
        if shape == self.shape {
            return Ok(self.clone());
        }
        // What is cut off becomes padding, which in a block format must not share exponents with the rest.
        let clean = !is_block(self.format()) || axis + 1 < self.rank() || end % 16 == 0 || end == self.width();
        let tiles = tile_range(self.rank(), axis, start..end).filter(|_| clean);
        let tiles = tiles.map(|range| View::of(&in_tiles(&self.shape)).slice(axis, range));
        let regroups = axis + 1 == self.rank() && start % 16 != 0;
        self.rearrange("slice", &shape, &View::of(&self.shape).slice(axis, start..end), tiles, regroups)
    }
}

/// The tiles that hold a range of an axis, if it starts where one does.
pub(super) fn tile_range(rank: usize, axis: usize, range: Range<usize>) -> Option<Range<usize>> {
    if axis + 2 < rank {
        return Some(range);
    }
    range.start.is_multiple_of(32).then(|| range.start / 32..range.end.div_ceil(32))
}
