//! The places of the greatest elements: `argmax`, `argmin`, `top_k` and sampling.

mod first;
mod lines;
mod order;
mod sampling;
mod sort;
mod tournament;

use tt_runtime::{DataFormat, Result};

use self::first::MAX_PART;
use self::order::Order;
pub use self::sampling::Sampling;
use self::tournament::Candidates;
use crate::error::bad_shape;
use crate::{Layout, Tensor};

/// The most elements that `top_k` gives of a line.
const MAX_K: usize = 4096;
/// With no more elements than this for each core, starting the vector unit takes longer than looking at each.
const FEW_ELEMENTS: usize = 64;
/// A leading axis of up to this length is never worth transposing.
const SHORT_AXIS: usize = 16;

impl Tensor {
    /// The index of the greatest element along `axis`, which stays as a dimension of 1. The result is `u32` tiles.
    ///
    /// As in PyTorch, NaN counts as greatest, and of equal elements the first is taken.
    ///
    /// ```
    /// use tt_ops::{Board, Context, DataFormat::Bf16, Tensor};
    ///
    /// let context = Context::open(Board::N150)?;
    /// let x = Tensor::from_slice(&context, &[1.0, 7.0, 7.0, 9.0, 2.0, 3.0], [2, 3], Bf16)?;
    /// assert_eq!(x.argmax(-1)?.to_vec::<u32>()?, [1, 0]);
    /// let (values, indices) = x.top_k(2, -1)?;
    /// assert_eq!(values.to_vec::<f32>()?, [7.0, 7.0, 9.0, 3.0]);
    /// assert_eq!(indices.to_vec::<u32>()?, [1, 2, 0, 2]);
    /// # Ok::<(), tt_ops::Error>(())
    /// ```
    pub fn argmax(&self, axis: isize) -> Result<Self> {
        self.first_in_order("argmax", axis, false)
    }

    /// [`argmax`](Self::argmax) for the least element. Here NaN counts as least.
    pub fn argmin(&self, axis: isize) -> Result<Self> {
        self.first_in_order("argmin", axis, true)
    }

    /// The `k` greatest elements along `axis` in falling order, and their indices. `k` is at most 4,096.
    ///
    /// The order is that of [`argmax`](Self::argmax). The values keep every bit, and are `bf16` for `bfp8` and `bfp4`.
    pub fn top_k(&self, k: usize, axis: isize) -> Result<(Self, Self)> {
        const NAME: &str = "top_k";
        let source = self.ranked(NAME, axis, k)?;
        if source.is_empty() || k == 0 {
            let values = source.slice(axis, ..k)?;
            return Ok((values.clone(), values.to_format(DataFormat::U32)?));
        }
        let rows = source.transpose(axis, -1)?;
        let order = Order::new(rows.format(), false);
        let candidates =
            if rows.has_few_elements() { Candidates::unsorted(rows, None) } else { rows.sorted_runs(NAME, k, order)? };
        let (values, indices) = candidates.select(NAME, k, order)?;
        let [values, indices] = [values, indices].map(|result| source.placed_as_result(&result.transpose(axis, -1)?));
        Ok((values?, indices?))
    }

    fn first_in_order(&self, name: &str, axis: isize, reversed: bool) -> Result<Self> {
        let source = self.ranked(name, axis, 1)?;
        if source.is_empty() {
            return source.slice(axis, ..1)?.to_format(DataFormat::U32);
        }
        let order = Order::new(source.format(), reversed);
        let number = source.axis(name, axis)?;
        let len = source.shape[number];
        // Each tile of the result of a leading axis is the work of one core.
        let idles_cores = 4 * source.pages() as usize / len < self.context.device().grid().len() as usize;
        let is_transposed = number + 2 < self.rank() && (len > MAX_PART as usize || idles_cores && len > SHORT_AXIS);
        let indices = if is_transposed {
            source.transpose(axis, -1)?.first_along(name, self.rank() - 1, order)?.transpose(axis, -1)?
        } else if number + 1 == self.rank() && source.has_few_elements() {
            Candidates::unsorted(source.clone(), None).select(name, 1, order)?.1
        } else {
            source.first_along(name, number, order)?
        };
        source.placed_as_result(&indices)
    }

    /// The tensor as tiles of a plain format. Fails unless `k` elements can be taken along `axis`.
    fn ranked(&self, name: &str, axis: isize, k: usize) -> Result<Self> {
        let len = self.shape[self.axis(name, axis)?];
        if k > len.min(MAX_K) {
            let message = format!("`{name}` cannot take {k} of the {len} elements along axis {axis}");
            return bad_shape(message, format!("take no more than there are or than {MAX_K}"));
        }
        self.to_layout(Layout::Tile)?.addressable_if(true)
    }

    fn has_few_elements(&self) -> bool {
        let rows = self.shape.iter().product::<usize>() / self.width();
        rows.div_ceil(self.context.device().grid().len() as usize) * self.width() <= FEW_ELEMENTS
    }

    fn placed_as_result(&self, result: &Self) -> Result<Self> {
        if result.shape == self.shape { result.placed_with_room(self.placement()) } else { Ok(result.clone()) }
    }
}
