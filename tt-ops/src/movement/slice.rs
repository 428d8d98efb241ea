//! Slices.

use std::ops::{Bound, RangeBounds};

use tt_runtime::Result;

use super::Route;
use crate::Tensor;
use crate::error::bad_shape;

impl Tensor {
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
        self.strided_slice(axis, range, 1)
    }

    /// Every `step`th element of a [`slice`](Self::slice). A negative step starts at its last element, and goes back.
    ///
    /// ```
    /// use tt_ops::{Board, Context, DataFormat, Tensor};
    ///
    /// let context = Context::open(Board::N150)?;
    /// let x = Tensor::from_slice(&context, &[0, 1, 2, 3, 4, 5], [6], DataFormat::I32)?;
    /// assert_eq!(x.strided_slice(0, 1.., 2)?.to_vec::<i32>()?, [1, 3, 5]);
    /// assert_eq!(x.strided_slice(0, ..5, -3)?.to_vec::<i32>()?, [4, 1]);
    /// # Ok::<(), tt_ops::Error>(())
    /// ```
    pub fn strided_slice(&self, axis: isize, range: impl RangeBounds<usize>, step: isize) -> Result<Self> {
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
        if start > end || end > self.shape[axis] {
            let message = format!("cannot slice {start}..{end} from axis {axis} of shape {:?}", self.shape);
            return bad_shape(message, format!("choose a range within 0..{} that goes upward", self.shape[axis]));
        }
        if step == 0 {
            return bad_shape("the step of a slice is 0", "use `repeat_interleave` to take an element several times");
        }
        let mut shape = self.shape.clone();
        shape[axis] = (end - start).div_ceil(step.unsigned_abs());
        if shape == self.shape && (step > 0 || shape[axis] <= 1) {
            return Ok(self.clone());
        }
        let first = if step < 0 { end.saturating_sub(1) } else { start };
        let route = Route::overlap(&self.shape, &shape).taking(axis, first, step, shape[axis]);
        self.rearrange("slice", route, &shape, axis + 1 == self.rank() && (step != 1 || start % 16 != 0))
    }

    /// The elements in reverse order along `axis`.
    pub fn flip(&self, axis: isize) -> Result<Self> {
        self.axis("flip", axis)?;
        self.strided_slice(axis, .., -1)
    }
}
