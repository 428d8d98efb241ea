//! Replacing parts of a tensor.
//!
//! Models fill a cache one user at a time. `splice` and `part` look through the concatenations that they made before, and
//! join neighbouring slices again, so that such a chain copies the cache once and not once for each user.

use std::ops::Range;

use tt_runtime::Result;

use super::{Binary, Element, Graph, Id, Op, Type};

/// A concatenation of more parts counts as one tensor, which bounds the work of each call.
const MAX_PARTS: usize = 256;

impl Graph {
    /// `x` with `new` in place of as many elements along `axis`, from `start` on.
    pub(crate) fn splice(&mut self, x: Id, axis: usize, start: usize, new: Id) -> Result<Id> {
        let len = self.check_axis(x, axis)?;
        let end = start.saturating_add(self.check_axis(new, axis)?);
        if end > len {
            return self.invalid(format!("{} does not fit {} at {start}", self.ty(new), self.ty(x)));
        }
        let parts = [self.parts(x, axis, 0..start)?, vec![new], self.parts(x, axis, end..len)?].concat();
        let mut joined: Vec<Id> = Vec::new();
        for part in parts {
            match joined.last().map(|&last| self.join_slices(last, part, axis)).transpose()?.flatten() {
                Some(both) => *joined.last_mut().expect("it was joined to the last") = both,
                None => joined.push(part),
            }
        }
        self.concat(&joined, axis)
    }

    /// [`narrow`](Self::narrow), which takes from the parts of a concatenation along the same axis.
    pub(crate) fn part(&mut self, x: Id, axis: usize, range: Range<usize>) -> Result<Id> {
        if range.is_empty() || range.end > self.check_axis(x, axis)? {
            return self.narrow(x, axis, range);
        }
        let parts = self.parts(x, axis, range)?;
        self.concat(&parts, axis)
    }

    /// A scatter of whole rows of a matrix, with one index for each row of `values`.
    ///
    /// The chip scatters element by element, but looks up whole rows. So only the rows' numbers are scattered, and the
    /// result is looked up among the old rows and the new.
    pub(crate) fn scatter_rows(&mut self, x: Id, indices: Id, values: Id, adds: bool) -> Result<Id> {
        let (&[len, columns], &[count]) = (self.shape(x), self.shape(indices)) else {
            return self.invalid(format!("{} names no rows of {}", self.ty(indices), self.ty(x)));
        };
        if self.shape(values) != [count, columns] {
            return self.invalid(format!("{} cannot be scattered to {}", self.ty(values), self.ty(x)));
        }
        // Of a constant number, one row stands for all.
        let (old, sources) = match self.number(x) {
            Some(_) => (self.narrow(x, 0, 0..len.min(1))?, self.full(&Type::new(Element::I32, [len]), 0.0)?),
            None => (x, self.range(Element::I32, len)?),
        };
        let first_new = self.shape(old)[0] as f64;
        let numbers = self.range(Element::I32, count)?;
        let numbers = self.with_number(Binary::Add, numbers, first_new)?;
        let sources = self.scatter(sources, 0, indices, numbers)?;

        let mut new = values;
        if adds {
            // All values for one row are added in the place of the last of them.
            let last = self.take(sources, 0, indices)?;
            let last = self.with_number(Binary::Sub, last, first_new)?;
            let last = self.reshape(last, &[count, 1])?;
            let last = self.broadcast(last, &[count, columns])?;
            let old_sources = if old == x { indices } else { self.full(&Type::new(Element::I32, [count]), 0.0)? };
            let before = self.take(old, 0, old_sources)?;
            new = self.scatter_add(before, 0, last, values)?;
        }
        let rows = self.concat(&[old, new], 0)?;
        self.take(rows, 0, sources)
    }

    /// Tensors that make up a range of `x`.
    fn parts(&mut self, x: Id, axis: usize, range: Range<usize>) -> Result<Vec<Id>> {
        let node = self.node(x);
        let is_joined = node.op == Op::Concat(axis) && node.operands.len() <= MAX_PARTS;
        let wholes = if is_joined { node.operands.clone() } else { vec![x] };
        let mut parts = Vec::new();
        let mut start = 0;
        for whole in wholes {
            let end = start + self.shape(whole)[axis];
            let shared = range.start.max(start)..range.end.min(end);
            if !shared.is_empty() {
                parts.push(self.narrow(whole, axis, shared.start - start..shared.end - start)?);
            }
            start = end;
        }
        Ok(parts)
    }

    /// One slice for two of the same tensor, if the second goes on along `axis` where the first ends.
    fn join_slices(&mut self, first: Id, second: Id, axis: usize) -> Result<Option<Id>> {
        let (Op::Slice(front), Op::Slice(back)) = (self.op(first), self.op(second)) else { return Ok(None) };
        let source = self.node(first).operands[0];
        let are_neighbours = source == self.node(second).operands[0]
            && (0..front.len()).all(|other| other == axis || front[other] == back[other])
            && (front[axis].step, back[axis].step) == (1, 1)
            && front[axis].start + front[axis].count == back[axis].start;
        if !are_neighbours {
            return Ok(None);
        }
        let mut both = front.clone();
        both[axis].count += back[axis].count;
        self.slice(source, &both).map(Some)
    }
}
