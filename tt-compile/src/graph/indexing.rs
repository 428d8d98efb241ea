//! Nodes that follow or give indices. A negative index counts from the end, and one outside its axis fails the run.

use tt_runtime::{Code, Result};

use super::types::{count, strides};
use super::{Binary, Element, Graph, Id, Op, Stretch, Type};

impl Graph {
    /// NumPy's `take`: in the result's shape, that of `indices` stands in place of the axis.
    pub fn take(&mut self, x: Id, axis: usize, indices: Id) -> Result<Id> {
        let len = self.check_axis(x, axis)?;
        self.check_indices(indices)?;
        let from = self.shape(x);
        let shape = [&from[..axis], self.shape(indices), &from[axis + 1..]].concat();
        if let Some(stretch) = self.as_stretch(indices, len) {
            let slice = self.slice_axis(x, axis, stretch)?;
            return self.reshape(slice, &shape);
        }
        self.add(Op::Take(axis), &[x, indices], Type { element: self.element(x), shape })
    }

    /// The stretch of an axis of `len` that constant indices name, if they are evenly spaced.
    fn as_stretch(&self, indices: Id, len: usize) -> Option<Stretch> {
        let array = self.known(indices)?;
        let len = len as i64;
        let from_start = |&index: &i64| (-len..len).contains(&index).then(|| index.rem_euclid(len));
        let values: Vec<_> = array.integers()?.iter().map(from_start).collect::<Option<_>>()?;
        let step = values.get(1).map_or(1, |second| second - values[0]);
        let is_even = step != 0 && values.windows(2).all(|pair| pair[1] - pair[0] == step);
        is_even.then_some(Stretch { start: *values.first()? as usize, step: step as isize, count: values.len() })
    }

    /// PyTorch's `gather`: for each element of `indices`, the element at the same place but at that index along `axis`.
    pub fn gather(&mut self, x: Id, axis: usize, indices: Id) -> Result<Id> {
        self.check_element_indices(x, axis, indices)?;
        self.add(Op::Gather(axis), &[x, indices], Type::new(self.element(x), self.shape(indices)))
    }

    /// PyTorch's `scatter`. `values` has the shape of `indices`. Where two go to one place, the later one stays.
    pub fn scatter(&mut self, x: Id, axis: usize, indices: Id, values: Id) -> Result<Id> {
        self.scatter_as(x, axis, indices, values, false)
    }

    /// [`scatter`](Self::scatter), with each value added to what is there.
    pub fn scatter_add(&mut self, x: Id, axis: usize, indices: Id, values: Id) -> Result<Id> {
        self.scatter_as(x, axis, indices, values, true)
    }

    fn scatter_as(&mut self, x: Id, axis: usize, indices: Id, values: Id, adds: bool) -> Result<Id> {
        self.check_element_indices(x, axis, indices)?;
        let element = self.check_same_element("a scatter", &[x, values])?;
        if self.shape(values) != self.shape(indices) || adds && element == Element::Bool {
            return self.invalid(format!("{} cannot be scattered by {}", self.ty(values), self.ty(indices)));
        }
        if self.ty(indices).count() == 0 {
            return Ok(x);
        }
        self.add(Op::Scatter { axis, adds }, &[x, indices, values], self.ty(x).clone())
    }

    /// For indices of shape `[.., k]` into the axes `sides`, the index of shape `[..]` into those axes taken as one.
    ///
    /// The run fails if an index lies outside its own axis.
    pub fn flatten_indices(&mut self, indices: Id, sides: &[usize]) -> Result<Id> {
        self.check_indices(indices)?;
        let shape = self.shape(indices).to_vec();
        let Some((_, outer)) = shape.split_last().filter(|(depth, _)| **depth == sides.len()) else {
            return self.invalid(format!("{} does not hold indices into {} axes", self.ty(indices), sides.len()));
        };
        if count(sides) > i32::MAX as usize {
            return self.past_limit(format!("the axes {sides:?} together have more than 2^31 elements to index"));
        }
        let mut flat = self.full(&Type::new(Element::I32, outer), 0.0)?;
        for (axis, (&len, stride)) in sides.iter().zip(strides(sides)).enumerate() {
            let index = self.narrow(indices, outer.len(), axis..axis + 1)?;
            let index = self.reshape(index, outer)?;
            // The lookup checks the index, and counts a negative one from the end.
            let offsets = self.range(Element::I32, len)?;
            let offsets = self.with_number(Binary::Mul, offsets, stride as f64)?;
            let offset = self.take(offsets, 0, index)?;
            flat = self.binary(Binary::Add, flat, offset)?;
        }
        Ok(flat)
    }

    /// The `i32` index of the first greatest element along `axis`, which stays with size 1. NaN wins.
    pub fn argmax(&mut self, x: Id, axis: usize) -> Result<Id> {
        self.rank(Op::ArgMax(axis), x, axis, 1)
    }

    /// [`argmax`](Self::argmax) for the least element.
    pub fn argmin(&mut self, x: Id, axis: usize) -> Result<Id> {
        self.rank(Op::ArgMin(axis), x, axis, 1)
    }

    /// The `i32` indices of the `k` greatest elements along `axis`, in falling order. Of equal elements the first wins.
    pub fn top_k(&mut self, x: Id, axis: usize, k: usize) -> Result<Id> {
        self.rank(Op::TopK(axis), x, axis, k)
    }

    fn rank(&mut self, op: Op, x: Id, axis: usize, k: usize) -> Result<Id> {
        if k > self.check_axis(x, axis)? {
            return self.invalid(format!("axis {axis} of {} has fewer than {k} elements to choose", self.ty(x)));
        }
        let mut shape = self.shape(x).to_vec();
        shape[axis] = k;
        self.add(op, &[x], Type { element: Element::I32, shape })
    }

    /// Makes the run fail with this error unless every element of `condition` is true.
    pub(crate) fn require(&mut self, condition: Id, code: Code, message: &str) -> Result<Id> {
        self.add(Op::Require(code, message.into()), &[condition], Type::new(Element::Bool, []))
    }

    fn check_indices(&self, indices: Id) -> Result<()> {
        if self.element(indices).is_integer() {
            return Ok(());
        }
        self.invalid(format!("indices must be integers, and are {}", self.ty(indices)))
    }

    fn check_element_indices(&self, x: Id, axis: usize, indices: Id) -> Result<()> {
        self.check_axis(x, axis)?;
        self.check_indices(indices)?;
        let (own, asked) = (self.shape(x), self.shape(indices));
        if own.len() != asked.len() || (0..own.len()).any(|other| other != axis && asked[other] > own[other]) {
            return self.invalid(format!("{} cannot index axis {axis} of {}", self.ty(indices), self.ty(x)));
        }
        Ok(())
    }
}
