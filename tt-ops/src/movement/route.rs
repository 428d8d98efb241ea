//! Which elements of one tensor go to which of another.

use std::cmp::Reverse;

use super::side::Side;

/// One loop of a copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Axis {
    pub len: usize,
    /// How many elements a step moves in the source. It is 0 where elements repeat.
    pub from: isize,
    /// The same in the target, where it is positive.
    pub to: isize,
}

impl Axis {
    /// Stands in where there is no axis.
    pub const SINGLE: Self = Self { len: 1, from: 0, to: 0 };

    /// Cuts it in two where its `stride` has added up to `boundary`, if that is after a whole number of steps.
    fn cut(self, stride: isize, boundary: usize) -> Vec<Self> {
        let stride = stride.unsigned_abs();
        if stride == 0 || stride >= boundary || !boundary.is_multiple_of(stride) {
            return vec![self];
        }
        let inner = boundary / stride;
        if inner >= self.len || !self.len.is_multiple_of(inner) {
            return vec![self];
        }
        let outer = Self { len: self.len / inner, from: self.from * inner as isize, to: self.to * inner as isize };
        vec![outer, Self { len: inner, ..self }]
    }
}

/// A copy, as nested loops over the elements of two tensors. Both count in row-major order, without padding.
#[derive(Clone, Debug)]
pub(crate) struct Route {
    /// The first element of the source.
    pub from: usize,
    /// Where that one goes.
    pub to: usize,
    pub axes: Vec<Axis>,
}

/// How many elements a step along each axis moves.
pub(super) fn strides(shape: &[usize]) -> Vec<isize> {
    (0..shape.len()).map(|axis| shape[axis + 1..].iter().product::<usize>() as isize).collect()
}

impl Route {
    /// All elements of an array of this shape, in order.
    pub fn whole(shape: &[usize]) -> Self {
        Self::overlap(shape, shape)
    }

    /// The elements whose indices two arrays of one rank both have.
    pub fn overlap(from: &[usize], to: &[usize]) -> Self {
        let lens = from.iter().zip(to).map(|(from, to)| *from.min(to));
        let axes = lens.zip(strides(from)).zip(strides(to)).map(|((len, from), to)| Axis { len, from, to });
        Self { from: 0, to: 0, axes: axes.collect() }
    }

    /// Fills the target in order, from loops with these lengths and strides in the source.
    pub fn reading(loops: &[(usize, isize)]) -> Self {
        let shape: Vec<_> = loops.iter().map(|(len, _)| *len).collect();
        let axes = loops.iter().zip(strides(&shape)).map(|(&(len, from), to)| Axis { len, from, to });
        Self { from: 0, to: 0, axes: axes.collect() }
    }

    /// Axis `i` of the target is axis `order[i]` of an array of `shape`.
    pub fn permuted(shape: &[usize], order: &[usize]) -> Self {
        let strides = strides(shape);
        Self::reading(&order.iter().map(|&axis| (shape[axis], strides[axis])).collect::<Vec<_>>())
    }

    /// Along `axis`, takes `len` elements of the source: the one at `start`, and then each `step` further.
    pub fn taking(mut self, axis: usize, start: usize, step: isize, len: usize) -> Self {
        let axis = &mut self.axes[axis];
        self.from += start * axis.from.unsigned_abs();
        // The step of a lone element may be too large to multiply.
        axis.from *= if len > 1 { step } else { 1 };
        axis.len = len;
        self
    }

    /// Along `axis`, puts the elements at `start` of the target and after it.
    pub fn putting(mut self, axis: usize, start: usize) -> Self {
        self.to += start * self.axes[axis].to.unsigned_abs();
        self
    }

    /// The copy back. No element may repeat, and no axis go back.
    pub fn reversed(self) -> Self {
        let axes = self.axes.iter().map(|axis| Axis { len: axis.len, from: axis.to, to: axis.from });
        Self { from: self.to, to: self.from, axes: axes.collect() }
    }

    /// The same copy in the target's order, with as few axes as there can be if each keeps to the columns, the rows
    /// or the matrices of both sides. In the target of a reshape, that may be impossible.
    pub(super) fn between(&self, source: &Side, target: &Side) -> Self {
        let mut sorted: Vec<_> = self.axes.iter().copied().filter(|axis| axis.len > 1).collect();
        sorted.sort_by_key(|axis| Reverse(axis.to));
        let mut axes: Vec<Axis> = Vec::new();
        for axis in sorted {
            let len = axis.len as isize;
            match axes.last_mut() {
                Some(outer) if (outer.from, outer.to) == (axis.from * len, axis.to * len) => {
                    *outer = Axis { len: outer.len * axis.len, ..axis };
                }
                _ => axes.push(axis),
            }
        }
        for boundary in source.boundaries() {
            axes = axes.iter().flat_map(|axis| axis.cut(axis.from, boundary)).collect();
        }
        for boundary in target.boundaries() {
            axes = axes.iter().flat_map(|axis| axis.cut(axis.to, boundary)).collect();
        }
        Self { axes, ..*self }
    }

    pub(super) fn elements(&self) -> usize {
        self.axes.iter().map(|axis| axis.len).product()
    }
}
