//! Reshape, permute and transpose.

use tt_runtime::{DataFormat, Result};

use super::Route;
use crate::error::bad_shape;
use crate::storage::{check_size, is_narrow};
use crate::view::matrix_size;
use crate::{Layout, Storage, Tensor};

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
        check_size(shape)?;
        if self.is_free_as(shape) {
            return Ok(Self::new(&self.context, self.pages.share_as(shape)?));
        }
        let (old_width, width) = (self.width(), matrix_size(shape)[1]);
        let regroups = old_width != width && (old_width % 16 != 0 || width % 16 != 0);
        self.rearrange("reshape", Route::whole(shape), shape, regroups)
    }

    /// Swaps two axes.
    pub fn transpose(&self, first: isize, second: isize) -> Result<Self> {
        self.reorder("transpose", &self.swapped(first, second)?)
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

    /// [`transpose`](Self::transpose), and then [`to_format`](Self::to_format). Among `bf16`, `bfp8` and `bfp4` that
    /// takes no further launch.
    pub fn transpose_as(&self, first: isize, second: isize, format: DataFormat) -> Result<Self> {
        let order = self.swapped(first, second)?;
        if order.is_sorted() || self.layout() != Layout::Tile || !is_narrow(self.format()) || !is_narrow(format) {
            return self.reorder("transpose", &order)?.to_format(format);
        }
        let shape: Vec<_> = order.iter().map(|&axis| self.shape[axis]).collect();
        let storage = Storage { format, ..self.storage_for(&shape) };
        Self::assemble("transpose", &[(self, Route::permuted(&self.shape, &order))], &shape, storage)
    }

    fn swapped(&self, first: isize, second: isize) -> Result<Vec<usize>> {
        let mut order: Vec<usize> = (0..self.rank()).collect();
        order.swap(self.axis("transpose", first)?, self.axis("transpose", second)?);
        Ok(order)
    }

    fn reorder(&self, name: &str, order: &[usize]) -> Result<Self> {
        let shape: Vec<_> = order.iter().map(|&axis| self.shape[axis]).collect();
        // Axes of one element can go anywhere without changing the order of the others.
        if order.iter().filter(|&&axis| self.shape[axis] != 1).is_sorted() && self.is_free_as(&shape) {
            return self.reshape(shape);
        }
        let regroups = order.last().is_some_and(|&last| last + 1 != self.rank());
        self.rearrange(name, Route::permuted(&self.shape, order), &shape, regroups)
    }

    /// Whether its pages hold the same elements in another shape.
    fn is_free_as(&self, shape: &[usize]) -> bool {
        let ([old_height, old_width], [height, width]) = (matrix_size(&self.shape), matrix_size(shape));
        let same_padding = old_height == height || old_height % 32 == 0 && height % 32 == 0;
        !self.is_empty() && old_width == width && (same_padding || self.layout() == Layout::RowMajor)
    }
}
