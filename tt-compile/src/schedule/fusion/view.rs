//! Chains of movement as index maps.
//!
//! A view says where each element of a value lies in another, its *base*. Each axis is some digits, and each digit has
//! a stride among the base's elements. If the digits happen to keep tiles whole, the view is a [`TileView`], and a tile
//! program reads or writes through it at no cost. The values on the way need not keep tiles whole.

use tt_ops::tile::{Axis, IndexMap};

use crate::graph::Op;
use crate::graph::types::{count, strides, with_rank};
use crate::{Graph, Id, Stretch};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Digit {
    count: usize,
    stride: isize,
}

#[derive(Clone, Debug)]
pub(super) struct View {
    base: Vec<usize>,
    first: usize,
    /// The digits of each axis, the fastest first. None has a count of 1.
    axes: Vec<Vec<Digit>>,
}

/// A view whose digits count tiles and matrices.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct TileView {
    base: Vec<usize>,
    first: usize,
    /// There are at least two. An axis of one element, or along which all are the same, has `None`.
    axes: Vec<Option<Vec<Digit>>>,
    /// Whether the value's rows are the base's columns.
    pub is_transposed: bool,
}

/// Whether a view can follow an operation.
pub(super) fn is_movement(op: &Op) -> bool {
    matches!(op, Op::Reshape | Op::Permute(_) | Op::Broadcast | Op::Slice(_))
}

/// The same digits, with those that continue each other joined.
fn joined(digits: impl IntoIterator<Item = Digit>) -> Vec<Digit> {
    let mut joined: Vec<Digit> = Vec::new();
    for digit in digits.into_iter().filter(|digit| digit.count > 1) {
        match joined.last_mut() {
            Some(faster) if faster.stride * faster.count.cast_signed() == digit.stride => faster.count *= digit.count,
            _ => joined.push(digit),
        }
    }
    joined
}

impl View {
    /// A value as its own base.
    pub fn of(shape: &[usize]) -> Self {
        let axis = |(&count, stride): (&usize, usize)| joined([Digit { count, stride: stride.cast_signed() }]);
        Self { base: shape.to_vec(), first: 0, axes: shape.iter().zip(strides(shape)).map(axis).collect() }
    }

    /// The view of the movement `id`, given this of its operand.
    pub fn through(self, graph: &Graph, id: Id) -> Option<Self> {
        match graph.op(id) {
            Op::Reshape => self.reshaped(graph.shape(id)),
            Op::Permute(order) => Some(self.permuted(order)),
            Op::Broadcast => Some(self.broadcast(graph.shape(id))),
            Op::Slice(stretches) => self.sliced(stretches),
            _ => None,
        }
    }

    /// The view of the operand of `id`, given this of `id` itself.
    pub fn back_through(self, graph: &Graph, id: Id) -> Option<Self> {
        match graph.op(id) {
            Op::Reshape => self.reshaped(graph.shape(graph.node(id).operands[0])),
            Op::Permute(order) => {
                let back: Vec<_> =
                    (0..order.len()).filter_map(|axis| order.iter().position(|&source| source == axis)).collect();
                Some(self.permuted(&back))
            }
            _ => None,
        }
    }

    fn permuted(self, order: &[usize]) -> Self {
        Self { axes: order.iter().map(|&axis| self.axes[axis].clone()).collect(), ..self }
    }

    fn broadcast(mut self, shape: &[usize]) -> Self {
        self.axes.splice(..0, vec![Vec::new(); shape.len() - self.axes.len()]);
        for (digits, &count) in self.axes.iter_mut().zip(shape).filter(|(digits, _)| digits.is_empty()) {
            *digits = joined([Digit { count, stride: 0 }]);
        }
        self
    }

    fn reshaped(mut self, shape: &[usize]) -> Option<Self> {
        let mut digits = joined(self.axes.drain(..).rev().flatten());
        digits.reverse();
        for &len in shape.iter().rev() {
            let (mut axis, mut rest) = (Vec::new(), len);
            while rest > 1 {
                let digit = digits.pop()?;
                let count = digit.count.min(rest);
                if digit.count % count != 0 || rest % count != 0 {
                    return None;
                }
                digits
                    .extend(joined([Digit { count: digit.count / count, stride: digit.stride * count.cast_signed() }]));
                axis.push(Digit { count, ..digit });
                rest /= count;
            }
            self.axes.insert(0, axis);
        }
        Some(self)
    }

    fn sliced(mut self, stretches: &[Stretch]) -> Option<Self> {
        for (digits, &Stretch { start, step, count }) in self.axes.iter_mut().zip(stretches) {
            let Some(slowest) = digits.pop() else { continue };
            let inner: usize = digits.iter().map(|digit| digit.count).product();
            if inner > 1 && (step != 1 || start % inner != 0 || count % inner != 0) {
                return None;
            }
            self.first = self.first.checked_add_signed((start / inner).cast_signed() * slowest.stride)?;
            digits.extend(joined([Digit { count: count / inner, stride: slowest.stride * step }]));
        }
        Some(self)
    }

    /// The same view by tiles, if it keeps them whole.
    pub fn by_tiles(&self) -> Option<TileView> {
        [false, true].into_iter().find_map(|is_transposed| self.by_tiles_as(is_transposed))
    }

    fn by_tiles_as(&self, is_transposed: bool) -> Option<TileView> {
        let base = with_rank(&self.base, 2);
        let [width, height] = [base[base.len() - 1], base[base.len() - 2]];
        // The base has three coordinates: column, row and matrix. These are their elements, and their steps in tiles.
        let lens = [width, height, count(&base) / (width * height)];
        let units = [1, width, width * height];
        let pages = [1, width.div_ceil(32), width.div_ceil(32) * height.div_ceil(32)];
        let in_pages = |coordinate: usize, elements: usize| match coordinate {
            2 => Some(elements * pages[2]),
            _ => elements.is_multiple_of(32).then_some(elements / 32 * pages[coordinate]),
        };
        let start = [0, 1, 2].map(|coordinate| self.first / units[coordinate] % lens[coordinate]);
        let mut reach = start.map(|start| (start.cast_signed(), start.cast_signed()));

        let rank = self.axes.len().max(2);
        let mut axes = vec![None; rank - self.axes.len()];
        for (axis, digits) in (rank - self.axes.len()..).zip(&self.axes) {
            // The coordinate that the axis must follow within a tile, if it is one of the last two.
            let mut within = (axis + 2 >= rank).then(|| usize::from((axis + 1 == rank) == is_transposed));
            let mut by_tiles = Vec::new();
            let mut digits = cut_at(joined(digits.iter().copied()), &units)?.into_iter().peekable();
            while let Some(Digit { count, stride }) = digits.next() {
                let is_only = digits.peek().is_none();
                let Some(coordinate) = (0..3).rfind(|&at| lens[at] > 1 && stride.unsigned_abs() >= units[at]) else {
                    match within.take() {
                        Some(_) if is_only => {}
                        Some(_) => return None,
                        None => by_tiles.push(Digit { count, stride: 0 }),
                    }
                    continue;
                };
                let step = stride / units[coordinate].cast_signed();
                let span = step * (count - 1).cast_signed();
                reach[coordinate] = (reach[coordinate].0 + span.min(0), reach[coordinate].1 + span.max(0));
                by_tiles.push(match within.take() {
                    _ if stride.unsigned_abs() % units[coordinate] != 0 => return None,
                    Some(wanted) if wanted == coordinate && step == 1 && (is_only || count.is_multiple_of(32)) => {
                        Digit { count: count.div_ceil(32), stride: pages[coordinate].cast_signed() }
                    }
                    Some(_) => return None,
                    None => Digit {
                        count,
                        stride: step.signum() * in_pages(coordinate, step.unsigned_abs())?.cast_signed(),
                    },
                });
            }
            axes.push((!by_tiles.is_empty()).then_some(by_tiles));
        }
        let stays_inside =
            reach.iter().zip(lens).all(|((least, greatest), len)| *least >= 0 && *greatest < len.cast_signed());
        let first = (0..3).map(|coordinate| in_pages(coordinate, start[coordinate])).sum::<Option<usize>>()?;
        stays_inside.then_some(TileView { base: self.base.clone(), first, axes, is_transposed })
    }
}

/// The same digits, cut where they run on from one row or matrix of the base to the next.
fn cut_at(digits: Vec<Digit>, units: &[usize; 3]) -> Option<Vec<Digit>> {
    let mut cut = Vec::new();
    for mut digit in digits {
        for &unit in &units[1..] {
            let stride = digit.stride.unsigned_abs();
            if stride != 0 && stride < unit && stride * (digit.count - 1) >= unit {
                let count = unit / stride;
                if unit % stride != 0 || digit.count % count != 0 {
                    return None;
                }
                cut.push(Digit { count, ..digit });
                digit = Digit { count: digit.count / count, stride: digit.stride * count.cast_signed() };
            }
        }
        cut.push(digit);
    }
    Some(cut)
}

impl TileView {
    /// A value as its own base.
    pub fn of(shape: &[usize]) -> Self {
        View::of(shape).by_tiles().expect("a tensor keeps its own tiles whole")
    }

    /// Whether all elements are the same along its rows, and along its columns.
    pub fn repeats(&self) -> [bool; 2] {
        [2, 1].map(|back| self.axes[self.axes.len() - back].is_none())
    }

    /// Whether the padding of a value of `shape` may hold elements of the base.
    pub fn cuts_tiles(&self, shape: &[usize]) -> bool {
        let [own, base] = [shape, &self.base].map(|shape| with_rank(shape, 2));
        [0, 1].into_iter().any(|back| {
            let len = own[own.len() - 1 - back];
            !len.is_multiple_of(32) && len != base[base.len() - 1 - (back ^ usize::from(self.is_transposed))]
        })
    }

    /// The map along `axes`, of which the last stand for the view's. Its block has the base's rows and columns.
    pub fn map(&self, axes: &[Axis], lens: &[usize]) -> IndexMap {
        let own = |back: usize| self.axes.iter().nth_back(back).and_then(Option::as_ref);
        let [rows, columns] = [1, 0].map(|back| {
            let axis = axes.len() - 1 - back;
            // Only what is broadcast must be spread over its tile.
            if own(back).is_none() && lens[axis] > 1 { Axis::ONE } else { axes[axis] }
        });
        let mut map = IndexMap::new(&self.base, if self.is_transposed { [columns, rows] } else { [rows, columns] })
            .starting_at(self.first);
        for (back, &axis) in axes.iter().rev().enumerate() {
            match own(back) {
                Some(digits) => map = digits.iter().fold(map, |map, digit| map.along(axis, digit.count, digit.stride)),
                None if back < 2 && [columns, rows][back] != Axis::ONE => map = map.along(axis, 1, 0),
                None => {}
            }
        }
        map
    }
}
