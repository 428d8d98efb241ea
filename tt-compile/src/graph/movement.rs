//! Nodes that move elements by fixed rules.

use std::ops::Range;

use tt_runtime::Result;

use super::types::{broadcast, count, long_sides, with_rank};
use super::{Border, Graph, Id, Op, Stretch, Type};

impl Graph {
    /// The same elements, in the same order, in another shape.
    pub fn reshape(&mut self, x: Id, shape: &[usize]) -> Result<Id> {
        if count(shape) != self.ty(x).count() {
            return self.invalid(format!("{} cannot be reshaped to {shape:?}", self.ty(x)));
        }
        match self.op(x) {
            _ if self.shape(x) == shape => Ok(x),
            Op::Reshape => self.reshape(self.node(x).operands[0], shape),
            Op::Broadcast if self.repeats_one_element(x) => self.repeat_element(x, shape),
            Op::Broadcast if long_sides(self.shape(x)).eq(long_sides(shape)) => {
                let source = self.unbroadcast(x);
                let own = with_rank(self.shape(source), self.shape(x).len());
                let mut kept = own.into_iter().zip(self.shape(x)).filter(|(_, full)| **full != 1).map(|(own, _)| own);
                let smaller = shape.iter().map(|&side| if side == 1 { Some(1) } else { kept.next() });
                let smaller: Vec<_> = smaller.collect::<Option<_>>().expect("both have the same long sides");
                let source = self.reshape(source, &smaller)?;
                self.broadcast(source, shape)
            }
            _ => self.add(Op::Reshape, &[x], Type::new(self.element(x), shape)),
        }
    }

    /// Axis `i` of the result is axis `order[i]` of `x`.
    pub fn permute(&mut self, x: Id, order: &[usize]) -> Result<Id> {
        let from = self.shape(x).to_vec();
        if order.len() != from.len() || (0..from.len()).any(|axis| !order.contains(&axis)) {
            return self.invalid(format!("{order:?} is no order of the axes of {}", self.ty(x)));
        }
        let shape: Vec<_> = order.iter().map(|&axis| from[axis]).collect();
        match self.op(x) {
            _ if order.iter().filter(|&&axis| from[axis] != 1).is_sorted() => self.reshape(x, &shape),
            Op::Permute(first) => {
                let both: Vec<_> = order.iter().map(|&axis| first[axis]).collect();
                self.permute(self.node(x).operands[0], &both)
            }
            // Ones that are added or removed between two permutes do not keep them apart.
            Op::Reshape if self.is_permute_with_other_ones(x) => {
                let source = self.node(x).operands[0];
                let long_axes = |shape: &[usize]| (0..shape.len()).filter(|&axis| shape[axis] != 1).collect::<Vec<_>>();
                let (own, of_source) = (long_axes(&from), long_axes(self.shape(source)));
                let mut long = order.iter().filter_map(|axis| Some(of_source[own.iter().position(|own| own == axis)?]));
                let order = (0..self.shape(source).len())
                    .map(|axis| if of_source.contains(&axis) { long.next() } else { Some(axis) });
                let order: Vec<_> = order.collect::<Option<_>>().expect("both have the same long axes");
                let permuted = self.permute(source, &order)?;
                self.reshape(permuted, &shape)
            }
            Op::Broadcast if self.repeats_one_element(x) => self.repeat_element(x, &shape),
            Op::Broadcast => {
                let source = self.source_of_same_rank(x)?;
                let source = self.permute(source, order)?;
                self.broadcast(source, &shape)
            }
            _ => self.add(Op::Permute(order.to_vec()), &[x], Type { element: self.element(x), shape }),
        }
    }

    fn is_permute_with_other_ones(&self, reshape: Id) -> bool {
        let source = self.node(reshape).operands[0];
        matches!(self.op(source), Op::Permute(_)) && long_sides(self.shape(source)).eq(long_sides(self.shape(reshape)))
    }

    /// Swaps two axes.
    pub fn transpose(&mut self, x: Id, first: usize, second: usize) -> Result<Id> {
        self.check_axis(x, first.max(second))?;
        let mut order: Vec<_> = (0..self.shape(x).len()).collect();
        order.swap(first, second);
        self.permute(x, &order)
    }

    /// NumPy's `broadcast_to`.
    pub fn broadcast(&mut self, x: Id, shape: &[usize]) -> Result<Id> {
        if broadcast(self.shape(x), shape).is_none_or(|both| both != shape) {
            return self.invalid(format!("{} does not broadcast to {shape:?}", self.ty(x)));
        }
        let source = self.unbroadcast(x);
        let is_number = self.number(source).is_some() && !shape.is_empty();
        if self.ty(source).count() == count(shape) && !is_number {
            return self.reshape(source, shape);
        }
        self.add(Op::Broadcast, &[source], Type::new(self.element(x), shape))
    }

    /// What a broadcast repeats, with as many axes as the broadcast has.
    fn source_of_same_rank(&mut self, x: Id) -> Result<Id> {
        let source = self.unbroadcast(x);
        let shape = with_rank(self.shape(source), self.shape(x).len());
        self.reshape(source, &shape)
    }

    fn repeats_one_element(&self, x: Id) -> bool {
        self.ty(self.unbroadcast(x)).count() == 1
    }

    /// The one element of a broadcast, in another shape.
    fn repeat_element(&mut self, x: Id, shape: &[usize]) -> Result<Id> {
        let element = self.reshape(self.unbroadcast(x), &[])?;
        self.broadcast(element, shape)
    }

    /// A stretch of each axis.
    pub fn slice(&mut self, x: Id, stretches: &[Stretch]) -> Result<Id> {
        let from = self.shape(x).to_vec();
        let fits = |(stretch, &len): (&Stretch, &usize)| {
            let last = (stretch.count as i128 - 1).saturating_mul(stretch.step as i128) + stretch.start as i128;
            stretch.count == 0 || stretch.step != 0 && stretch.start < len && (0..len as i128).contains(&last)
        };
        if stretches.len() != from.len() || !stretches.iter().zip(&from).all(fits) {
            return self.invalid(format!("the slice {stretches:?} does not lie in {}", self.ty(x)));
        }
        let plain = |stretch: &Stretch| Stretch { step: if stretch.count > 1 { stretch.step } else { 1 }, ..*stretch };
        let stretches: Vec<_> = stretches.iter().map(plain).collect();
        let ty = Type { element: self.element(x), shape: stretches.iter().map(|stretch| stretch.count).collect() };
        match self.op(x) {
            _ if ty.shape == from && stretches.iter().all(|stretch| stretch.step == 1) => Ok(x),
            Op::Slice(first) if ty.count() > 0 => {
                let within = |(first, second): (&Stretch, &Stretch)| Stretch {
                    start: first.start.wrapping_add_signed(second.start.cast_signed() * first.step),
                    step: first.step * second.step,
                    count: second.count,
                };
                let both: Vec<_> = first.iter().zip(&stretches).map(within).collect();
                self.slice(self.node(x).operands[0], &both)
            }
            Op::Broadcast if self.repeats_one_element(x) => self.repeat_element(x, &ty.shape),
            Op::Broadcast if ty.count() > 0 => {
                let source = self.source_of_same_rank(x)?;
                let of_source =
                    |(&len, &stretch)| if len == 1 { Stretch { start: 0, step: 1, count: 1 } } else { stretch };
                let stretches: Vec<_> = self.shape(source).iter().zip(&stretches).map(of_source).collect();
                let source = self.slice(source, &stretches)?;
                self.broadcast(source, &ty.shape)
            }
            _ => self.add(Op::Slice(stretches), &[x], ty),
        }
    }

    /// A stretch of one axis.
    pub fn slice_axis(&mut self, x: Id, axis: usize, stretch: Stretch) -> Result<Id> {
        self.check_axis(x, axis)?;
        let mut stretches: Vec<_> = self.shape(x).iter().map(|&count| Stretch { start: 0, step: 1, count }).collect();
        stretches[axis] = stretch;
        self.slice(x, &stretches)
    }

    /// A range of one axis.
    pub fn narrow(&mut self, x: Id, axis: usize, range: Range<usize>) -> Result<Id> {
        self.slice_axis(x, axis, Stretch { start: range.start, step: 1, count: range.len() })
    }

    /// The elements in reverse order along `axis`.
    pub fn flip(&mut self, x: Id, axis: usize) -> Result<Id> {
        let count = self.check_axis(x, axis)?;
        self.slice_axis(x, axis, Stretch { start: count.saturating_sub(1), step: -1, count })
    }

    /// Joins tensors that differ only along `axis`.
    pub fn concat(&mut self, parts: &[Id], axis: usize) -> Result<Id> {
        let Some(&first) = parts.first() else { return self.invalid("there is nothing to join") };
        let element = self.check_same_element("a concatenation", parts)?;
        self.check_axis(first, axis)?;
        let mut shape = self.shape(first).to_vec();
        shape[axis] = 0;
        for &part in parts {
            let own = self.shape(part);
            if own.len() != shape.len() || (0..own.len()).any(|other| other != axis && own[other] != shape[other]) {
                return self.invalid(format!(
                    "{} and {} cannot be joined along axis {axis}",
                    self.ty(first),
                    self.ty(part)
                ));
            }
            shape[axis] = shape[axis].saturating_add(own[axis]);
        }
        let parts: Vec<_> = parts.iter().copied().filter(|&part| self.shape(part)[axis] > 0).collect();
        match parts[..] {
            [part] => Ok(part),
            _ => self.add(Op::Concat(axis), &parts, Type { element, shape }),
        }
    }

    /// Adds elements of one `value` around a tensor. `widths` has a pair for each axis: how many before, and how many after.
    ///
    /// `value` has the type of `x`, and one element.
    pub fn pad(&mut self, x: Id, widths: &[[usize; 2]], value: Id) -> Result<Id> {
        self.check_same_element("padding", &[x, value])?;
        let ty = self.padded_type(x, widths)?;
        let value = self.reshape(value, &[])?;
        if ty == *self.ty(x) {
            return Ok(x);
        }
        if self.ty(x).count() == 0 {
            return self.broadcast(value, &ty.shape);
        }
        if self.is_constant(value) {
            return self.add(Op::Pad(widths.to_vec()), &[x, value], ty);
        }
        let mut padded = x;
        for (axis, widths) in widths.iter().enumerate() {
            let mut shape = self.shape(padded).to_vec();
            let [before, after] = widths.map(|width| {
                shape[axis] = width;
                self.broadcast(value, &shape)
            });
            padded = self.concat(&[before?, padded, after?], axis)?;
        }
        Ok(padded)
    }

    /// [`pad`](Self::pad) with the tensor's own elements.
    pub fn extend(&mut self, x: Id, widths: &[[usize; 2]], border: Border) -> Result<Id> {
        let ty = self.padded_type(x, widths)?;
        if ty == *self.ty(x) {
            return Ok(x);
        }
        if self.ty(x).count() == 0 && ty.count() > 0 {
            return self.invalid(format!("{} has no elements to pad with", self.ty(x)));
        }
        self.add(Op::Extend(widths.to_vec(), border), &[x], ty)
    }

    fn padded_type(&self, x: Id, widths: &[[usize; 2]]) -> Result<Type> {
        if widths.len() != self.shape(x).len() {
            return self.invalid(format!("padding has {} pairs of widths for {}", widths.len(), self.ty(x)));
        }
        let sides = self.shape(x).iter().zip(widths);
        let shape = sides.map(|(len, [before, after])| len.saturating_add(*before).saturating_add(*after)).collect();
        Ok(Type { element: self.element(x), shape })
    }

    /// NumPy's `tile`, with a count for each axis.
    pub fn repeat(&mut self, x: Id, counts: &[usize]) -> Result<Id> {
        if counts.len() != self.shape(x).len() {
            return self.invalid(format!("a repetition has {} counts for {}", counts.len(), self.ty(x)));
        }
        (0..).zip(counts).try_fold(x, |x, (axis, &count)| self.repeat_axis(x, axis, axis, count))
    }

    /// NumPy's `repeat`: each slice along `axis` stands `count` times in a row.
    pub fn repeat_interleave(&mut self, x: Id, axis: usize, count: usize) -> Result<Id> {
        self.check_axis(x, axis)?;
        self.repeat_axis(x, axis, axis + 1, count)
    }

    /// Broadcasts along a new axis at `place`, and merges that into `axis`.
    fn repeat_axis(&mut self, x: Id, axis: usize, place: usize, count: usize) -> Result<Id> {
        let mut merged = self.shape(x).to_vec();
        let mut apart = merged.clone();
        merged[axis] = merged[axis].saturating_mul(count);
        if apart[axis] == 1 || count == 1 {
            return self.broadcast(x, &merged);
        }
        apart.insert(place, 1);
        let x = self.reshape(x, &apart)?;
        apart[place] = count;
        let x = self.broadcast(x, &apart)?;
        self.reshape(x, &merged)
    }
}
