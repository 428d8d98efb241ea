//! Repeating elements.

use tt_runtime::Result;

use super::Route;
use super::route::strides;
use crate::Tensor;
use crate::storage::check_size;
use crate::view::{check_broadcasts, with_rank};

impl Tensor {
    /// The whole tensor, `counts[i]` times along axis `i`. It is PyTorch's `repeat`, and NumPy's `tile`.
    ///
    /// Whichever of the shape and `counts` is shorter gets ones in front.
    ///
    /// ```
    /// use tt_ops::{Board, Context, DataFormat, Tensor};
    ///
    /// let context = Context::open(Board::N150)?;
    /// let x = Tensor::from_slice(&context, &[1, 2], [2], DataFormat::I32)?;
    /// assert_eq!(x.repeat([2])?.to_vec::<i32>()?, [1, 2, 1, 2]);
    /// assert_eq!(x.repeat_interleave(0, 2)?.to_vec::<i32>()?, [1, 1, 2, 2]);
    /// assert_eq!(x.broadcast_to([3, 2])?.shape(), [3, 2]);
    /// # Ok::<(), tt_ops::Error>(())
    /// ```
    pub fn repeat(&self, counts: impl AsRef<[usize]>) -> Result<Self> {
        let counts = with_rank(counts.as_ref(), self.rank());
        self.repeat_as("repeat", &counts.iter().map(|&count| [count, 1]).collect::<Vec<_>>())
    }

    /// Each element `count` times in a row along `axis`. It is NumPy's `repeat`.
    pub fn repeat_interleave(&self, axis: isize, count: usize) -> Result<Self> {
        let mut counts = vec![[1, 1]; self.rank()];
        counts[self.axis("repeat_interleave", axis)?][1] = count;
        self.repeat_as("repeat_interleave", &counts)
    }

    /// A copy in a shape that this tensor broadcasts to.
    pub fn broadcast_to(&self, shape: impl AsRef<[usize]>) -> Result<Self> {
        let shape = shape.as_ref();
        check_broadcasts("the tensor", &self.shape, shape)?;
        let sides = with_rank(&self.shape, shape.len()).into_iter().zip(shape);
        let counts: Vec<_> = sides.map(|(own, &full)| [if own == 1 { full } else { 1 }, 1]).collect();
        self.repeat_as("broadcast_to", &counts)
    }

    /// For each axis, `counts` says how often it is repeated as a whole, and how often each of its elements is.
    fn repeat_as(&self, name: &str, counts: &[[usize; 2]]) -> Result<Self> {
        let own = with_rank(&self.shape, counts.len());
        let sides = own.iter().zip(counts);
        let shape: Vec<_> =
            sides.map(|(len, [whole, each])| len.saturating_mul(*whole).saturating_mul(*each)).collect();
        check_size(&shape)?;
        if shape == own {
            return self.reshape(shape);
        }
        let regroups =
            counts.last().is_some_and(|&[whole, each]| each > 1 || whole > 1 && !self.width().is_multiple_of(16));
        if shape.contains(&0) {
            return Self::empty(&self.context, &shape, self.storage_after_moving(&shape, regroups));
        }
        let mut loops = Vec::new();
        for ((&len, stride), &[whole, each]) in own.iter().zip(strides(&own)).zip(counts) {
            loops.extend([(whole, 0), (len, stride), (each, 0)]);
        }
        self.rearrange(name, Route::reading(&loops), &shape, regroups)
    }
}
