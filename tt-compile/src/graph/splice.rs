//! Replacing a part of a tensor.
//!
//! Models fill a cache one user at a time. These methods look through the concatenations that they made before, and
//! join neighbouring slices again, so that such a chain copies the cache once and not once for each user.

use std::ops::Range;

use tt_runtime::Result;

use super::{Graph, Id, Op};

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
