//! Padding.

use tt_runtime::Result;

use super::fill::{bits_of, fill};
use super::{Route, copy_into};
use crate::Tensor;
use crate::error::bad_shape;
use crate::storage::Pages;

/// Each run of a padded axis takes a launch. So with more periods than this, one is made and repeated.
const MAX_PERIODS: usize = 4;

/// What [`Tensor::pad`] adds. The examples put two elements on each side of `1 2 3`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Pad {
    /// One value: `0 0 1 2 3 0 0`.
    Constant(f64),
    /// The nearest element, which PyTorch calls `replicate`: `1 1 1 2 3 3 3`.
    Edge,
    /// The mirror image, without the element at the edge: `3 2 1 2 3 2 1`.
    Reflect,
    /// The other end, which PyTorch calls `circular`: `2 3 1 2 3 1 2`.
    Wrap,
}

impl Tensor {
    /// Adds elements around this tensor, as NumPy's `pad` does. `widths` has a pair for each axis: how many come before,
    /// and how many after.
    ///
    /// `bfp8` and `bfp4` give `bf16`, unless nothing is added.
    ///
    /// ```
    /// use tt_ops::{Board, Context, DataFormat, Pad, Tensor};
    ///
    /// let context = Context::open(Board::N150)?;
    /// let x = Tensor::from_slice(&context, &[1, 2, 3], [3], DataFormat::I32)?;
    /// assert_eq!(x.pad([[1, 2]], Pad::Constant(9.0))?.to_vec::<i32>()?, [9, 1, 2, 3, 9, 9]);
    /// assert_eq!(x.pad([[1, 2]], Pad::Reflect)?.to_vec::<i32>()?, [2, 1, 2, 3, 2, 1]);
    /// # Ok::<(), tt_ops::Error>(())
    /// ```
    pub fn pad(&self, widths: impl AsRef<[[usize; 2]]>, with: Pad) -> Result<Self> {
        let widths = widths.as_ref();
        if widths.len() != self.rank() {
            let message = format!("`pad` is given {} pairs of widths for shape {:?}", widths.len(), self.shape);
            return bad_shape(message, "give one pair for each axis, with `[0, 0]` where nothing is added");
        }
        let sides = self.shape.iter().zip(widths);
        let shape: Vec<_> =
            sides.map(|(len, [before, after])| len.saturating_add(*before).saturating_add(*after)).collect();
        crate::storage::check_size(&shape)?;
        if shape == self.shape {
            return Ok(self.clone());
        }
        let Pad::Constant(value) = with else {
            return (0..).zip(widths).try_fold(self.clone(), |x, (axis, widths)| x.extend(axis, *widths, with));
        };
        let storage = self.storage_after_moving(&shape, true);
        let bits = bits_of("pad", value, storage.format)?;
        if shape.contains(&0) {
            return Self::empty(&self.context, &shape, storage);
        }
        let mut pages = Pages::allocate(self.context.device(), &shape, self.context.with_room(&shape, storage))?;
        fill(&self.context, "pad", &mut pages, bits)?;
        if !self.is_empty() {
            let all = Route::overlap(&self.shape, &shape);
            let route = (0..).zip(widths).fold(all, |route, (axis, [before, _])| route.putting(axis, *before));
            copy_into("pad", &[(self, route)], &mut pages)?;
        }
        Ok(Self::new(&self.context, pages))
    }

    /// Pads one axis with the tensor's own elements.
    fn extend(&self, axis: usize, [before, after]: [usize; 2], with: Pad) -> Result<Self> {
        if before + after == 0 {
            return Ok(self.clone());
        }
        let len = self.shape[axis];
        if len == 0 {
            let message =
                format!("cannot pad axis {axis} of shape {:?} with its own elements: it has none", self.shape);
            return bad_shape(message, "pad it with `Pad::Constant`");
        }
        let mut shape = self.shape.clone();
        shape[axis] += before + after;
        let storage = self.storage_after_moving(&shape, true);
        if shape.contains(&0) {
            return Self::empty(&self.context, &shape, storage);
        }
        let period = if with == Pad::Reflect { 2 * (len - 1) } else { len };
        if with != Pad::Edge && len > 1 && shape[axis] / period > MAX_PERIODS {
            let skipped = (period - before % period) % period;
            let mut counts = vec![1; self.rank()];
            counts[axis] = (skipped + shape[axis]).div_ceil(period);
            let periods = self.addressable_if(true)?.extend(axis, [0, period - len], with)?.repeat(counts)?;
            return periods.slice(axis.cast_signed(), skipped..skipped + shape[axis]);
        }
        // The result is made of runs, each of which goes along the axis, goes back, or stays.
        let mut parts = Vec::new();
        let mut done = 0;
        while done < shape[axis] {
            let (start, step, run) = run_at(done as isize - before as isize, len, with);
            let run = run.min(shape[axis] - done);
            parts.push((self, Route::overlap(&self.shape, &shape).taking(axis, start, step, run).putting(axis, done)));
            done += run;
        }
        Self::assemble("pad", &parts, &shape, storage)
    }
}

/// The run that starts at `index` of an axis of `len` elements, extended both ways: its first element, its step, and the
/// longest that it can be.
fn run_at(index: isize, len: usize, with: Pad) -> (usize, isize, usize) {
    let forward = |start: usize| (start, 1, len - start);
    match with {
        _ if len == 1 => (0, 0, usize::MAX),
        Pad::Edge if index < 0 => (0, 0, index.unsigned_abs()),
        Pad::Edge if index == 0 => forward(0),
        Pad::Edge => (len - 1, 0, usize::MAX),
        Pad::Wrap => forward(index.rem_euclid(len as isize) as usize),
        Pad::Reflect => {
            let period = 2 * (len - 1);
            let phase = index.rem_euclid(period as isize) as usize;
            if phase < len { forward(phase) } else { (period - phase, -1, period - phase) }
        }
        Pad::Constant(_) => unreachable!("a constant is not taken from the tensor"),
    }
}
