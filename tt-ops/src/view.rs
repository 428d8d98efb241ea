//! Strided views, which say where each element or tile of a result comes from.

use std::ops::Range;

use tt_kernel::prelude::*;
use tt_runtime::Result;

use crate::error::{bad_shape, word};

/// The most dimensions that a kernel steps through, once those that continue each other are merged.
const MAX_STEPS: usize = 8;

/// A view as kernels take it.
#[device]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Walk {
    first: u32,
    rank: u32,
    /// Sizes and strides, from the innermost out.
    pub steps: [(u32, u32); MAX_STEPS],
}

#[device]
impl Walk {
    /// The position of item number `index`.
    pub fn position(&self, index: u32) -> u32 {
        let (mut position, mut rest) = (self.first, index);
        for axis in 0..self.rank {
            let (size, stride) = self.steps[axis as usize];
            position += rest % size * stride;
            rest /= size;
        }
        position
    }

    /// One more than the greatest position.
    pub fn end(&self) -> u32 {
        let mut last = self.first;
        for axis in 0..self.rank {
            let (size, stride) = self.steps[axis as usize];
            last += (size - 1) * stride;
        }
        last + 1
    }
}

/// Some items of an array, in some order.
#[derive(Clone, Debug)]
pub(crate) struct View {
    first: usize,
    /// Sizes and strides, from the outermost in.
    axes: Vec<(usize, usize)>,
}

impl View {
    /// All of an array, in order.
    pub fn of(shape: &[usize]) -> Self {
        let axes = (0..shape.len()).map(|axis| (shape[axis], shape[axis + 1..].iter().product()));
        Self { first: 0, axes: axes.collect() }
    }

    /// The items from `first` on, by these sizes and strides.
    pub fn strided(first: usize, axes: Vec<(usize, usize)>) -> Self {
        Self { first, axes }
    }

    /// An array of shape `from`, repeated to fill `to`, which [`broadcast`] gave.
    pub fn repeating(from: &[usize], to: &[usize]) -> Self {
        let mut view = Self::of(&with_rank(from, to.len()));
        for (axis, &size) in view.axes.iter_mut().zip(to).filter(|(axis, _)| axis.0 == 1) {
            *axis = (size, 0);
        }
        view
    }

    pub fn permute(self, order: &[usize]) -> Self {
        Self { axes: order.iter().map(|&axis| self.axes[axis]).collect(), ..self }
    }

    pub fn slice(mut self, axis: usize, range: Range<usize>) -> Self {
        self.first += range.start * self.axes[axis].1;
        self.axes[axis].0 = range.len();
        self
    }

    pub fn count(&self) -> Result<u32> {
        word(self.axes.iter().map(|(size, _)| size).product())
    }

    pub fn walk(&self) -> Result<Walk> {
        word(self.first + self.axes.iter().map(|(size, stride)| size.saturating_sub(1) * stride).sum::<usize>())?;
        let mut merged: Vec<(usize, usize)> = Vec::new();
        for &(size, stride) in self.axes.iter().rev().filter(|(size, _)| *size > 1) {
            match merged.last_mut() {
                Some(inner) if inner.0 * inner.1 == stride => inner.0 *= size,
                _ => merged.push((size, stride)),
            }
        }
        if merged.len() > MAX_STEPS {
            let message = format!("this steps through {} separate axes, and a kernel takes {MAX_STEPS}", merged.len());
            return bad_shape(message, "permute or broadcast a few axes at a time");
        }
        let mut steps = [(1, 1); MAX_STEPS];
        for (step, &(size, stride)) in steps.iter_mut().zip(&merged) {
            *step = (word(size)?, word(stride)?);
        }
        Ok(Walk { first: word(self.first)?, rank: word(merged.len())?, steps })
    }
}

/// The last two dimensions, with 1 for any that the shape lacks.
pub(crate) fn matrix_size(shape: &[usize]) -> [usize; 2] {
    [2, 1].map(|back| shape.len().checked_sub(back).map_or(1, |axis| shape[axis]))
}

/// The dimensions before the last two.
pub(crate) fn batch_shape(shape: &[usize]) -> &[usize] {
    &shape[..shape.len().saturating_sub(2)]
}

/// The shape of a tensor's array of tiles.
pub(crate) fn in_tiles(shape: &[usize]) -> Vec<usize> {
    let batch = batch_shape(shape);
    batch.iter().copied().chain(shape[batch.len()..].iter().map(|side| side.div_ceil(32))).collect()
}

/// The shape with ones in front, up to `rank` dimensions.
pub(crate) fn with_rank(shape: &[usize], rank: usize) -> Vec<usize> {
    std::iter::repeat_n(1, rank.saturating_sub(shape.len())).chain(shape.iter().copied()).collect()
}

/// The shape that NumPy broadcasts both to.
pub(crate) fn broadcast(left: &[usize], right: &[usize]) -> Option<Vec<usize>> {
    let sides = with_rank(left, right.len()).into_iter().zip(with_rank(right, left.len()));
    sides
        .map(|(left, right)| (left == right || left == 1 || right == 1).then_some(if left == 1 { right } else { left }))
        .collect()
}

/// Fails unless `shape`, which the error calls `what`, broadcasts to `target`.
pub(crate) fn check_broadcasts(what: &str, shape: &[usize], target: &[usize]) -> Result<()> {
    if broadcast(shape, target).is_some_and(|both| both == target) {
        return Ok(());
    }
    let message = format!("{what} has shape {shape:?}, which does not broadcast to {target:?}");
    bad_shape(message, "counting from the last, each of its dimensions must be the same or 1")
}
