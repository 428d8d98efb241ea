//! The axes of a tile program, and the maps from them to a tensor's tiles.

use std::fmt;

use crate::view::in_tiles;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    One,
    Batch,
    Parallel,
    Whole,
    Sequential,
    Series,
}

/// An axis of a [tile program](super). Two axes are the same if their kinds, names and lengths are.
///
/// A program has any number of batch and whole axes, at most two parallel ones, and at most one sequential axis or series.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Axis {
    pub(super) kind: Kind,
    pub(super) name: &'static str,
    pub(super) len: usize,
}

impl Axis {
    /// A dimension of 1, which broadcasts.
    pub const ONE: Self = Self { kind: Kind::One, name: "1", len: 1 };

    /// The 32 partial results that are left when the tiles along an axis have been merged.
    pub(super) const LANES: Self = Self::whole("the lanes of a reduction", 32);

    /// Counts matrices that are independent of each other.
    pub const fn batch(name: &'static str, len: usize) -> Self {
        Self { kind: Kind::Batch, name, len }
    }

    /// Rows or columns that are independent of each other. The planner cuts them into blocks, and shares those out.
    pub const fn parallel(name: &'static str, len: usize) -> Self {
        Self { kind: Kind::Parallel, name, len }
    }

    /// Rows or columns that are never cut, such as the features of a head.
    pub const fn whole(name: &'static str, len: usize) -> Self {
        Self { kind: Kind::Whole, name, len }
    }

    /// Rows or columns that a core goes through in order, in *steps* of one block. A [`Carry`](super::Carry) links them.
    pub const fn sequential(name: &'static str, len: usize) -> Self {
        Self { kind: Kind::Sequential, name, len }
    }

    /// Counts matrices that a core goes through in order, one to a step.
    pub const fn series(name: &'static str, len: usize) -> Self {
        Self { kind: Kind::Series, name, len }
    }

    /// Whether it counts matrices, and not rows or columns.
    pub(super) fn counts_matrices(self) -> bool {
        matches!(self.kind, Kind::Batch | Kind::Series)
    }

    pub(super) fn has_steps(self) -> bool {
        matches!(self.kind, Kind::Sequential | Kind::Series)
    }

    pub(super) fn has_valid_length(self) -> bool {
        (1..=i32::MAX as usize).contains(&self.len)
    }

    /// Its length in tiles or matrices.
    pub(super) fn tiles(self) -> u32 {
        (if self.counts_matrices() { self.len } else { self.len.div_ceil(32) }) as u32
    }

    /// The elements in its last tile, if that has padding.
    pub(super) fn ragged(self) -> Option<u32> {
        (self != Self::ONE && !self.len.is_multiple_of(32)).then_some((self.len % 32) as u32)
    }
}

impl fmt::Display for Axis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}

/// One digit of the index along an axis, and the pages that each of its steps moves by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Digit {
    pub axis: Axis,
    pub count: usize,
    pub stride: isize,
}

/// Which tile of a tensor each position along the axes stands for.
///
/// An array of axes is the plain map, with one axis for each dimension. The last two are a block's rows and columns.
/// [`new`](Self::new) makes any other, such as one that takes `[tokens, heads * 64]` as `[heads, tokens, 64]`:
///
/// ```
/// use tt_ops::tile::{Axis, IndexMap};
///
/// let (head, token, feature) = (Axis::batch("head", 3), Axis::parallel("token", 128), Axis::whole("feature", 64));
/// let by_head = IndexMap::new([128, 192], [token, feature]).along(feature, 2, 1).along(token, 4, 6).along(head, 3, 2);
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct IndexMap {
    pub(super) shape: Vec<usize>,
    pub(super) block: [Axis; 2],
    pub(super) first: usize,
    /// Those of one axis stand from the fastest to the slowest.
    pub(super) digits: Vec<Digit>,
    /// Whether the tensor's tiles repeat their one row or column already.
    pub(super) is_spread: bool,
}

impl IndexMap {
    /// A map into a tensor of `shape`, whose tiles are numbered row by row. Every position is still its first tile.
    pub fn new(shape: impl AsRef<[usize]>, rows_and_columns: [Axis; 2]) -> Self {
        Self { shape: shape.as_ref().to_vec(), block: rows_and_columns, first: 0, digits: Vec::new(), is_spread: false }
    }

    /// Says which tile the first position is.
    pub fn starting_at(self, tile: usize) -> Self {
        Self { first: tile, ..self }
    }

    /// Makes `count` steps along `axis` move by `stride` tiles each. A further call for that axis says how such runs
    /// follow each other. The counts of an axis must multiply to its tiles, or its matrices.
    pub fn along(mut self, axis: Axis, count: usize, stride: isize) -> Self {
        self.digits.push(Digit { axis, count, stride });
        self
    }

    /// The axes that it names.
    pub(super) fn axes(&self) -> impl Iterator<Item = Axis> {
        let digits = self.digits.iter().rev().map(|digit| digit.axis);
        digits.chain(self.block).filter(|axis| *axis != Axis::ONE)
    }

    /// Whether the tile depends on the position along `axis`.
    pub(super) fn follows(&self, axis: Axis) -> bool {
        self.block.contains(&axis)
            || self.digits.iter().any(|digit| digit.axis == axis && digit.count > 1 && digit.stride != 0)
    }

    /// Why it makes no sense, if so.
    pub(super) fn mistake(&self) -> Option<String> {
        let pages = in_tiles(&self.shape).into_iter().fold(1usize, usize::saturating_mul);
        let reach = |sign: isize| {
            let spans = self.digits.iter().map(|digit| (digit.count as i128 - 1).saturating_mul(digit.stride as i128));
            spans.filter(|span| span.signum() == sign as i128).fold(self.first as i128, i128::saturating_add)
        };
        let covers = |axis: Axis| {
            let counts = self.digits.iter().filter(|digit| digit.axis == axis).map(|digit| digit.count);
            counts.fold(1, usize::saturating_mul) == axis.tiles() as usize
        };
        if let Some(axis) = self.axes().find(|axis| !axis.has_valid_length()) {
            Some(format!("`{axis}` has length {}, and an axis has 1 to 2^31 - 1", axis.len))
        } else if let Some(axis) = self.axes().find(|axis| axis.counts_matrices() == self.block.contains(axis)) {
            Some(format!(
                "`{axis}` is out of place: the last two axes are rows and columns, and the others count matrices"
            ))
        } else if self.block[0] == self.block[1] && self.block[0] != Axis::ONE {
            Some(format!("`{}` stands for both its rows and its columns", self.block[0]))
        } else if let Some(axis) = self.axes().find(|axis| !covers(*axis)) {
            Some(format!("its steps along `{axis}` do not multiply to {}", axis.tiles()))
        } else if pages > i32::MAX as usize || reach(-1) < 0 || reach(1) >= pages as i128 {
            Some(format!("it reaches tiles {} to {}, and shape {:?} has {pages}", reach(-1), reach(1), self.shape))
        } else {
            None
        }
    }
}

impl From<&[Axis]> for IndexMap {
    fn from(axes: &[Axis]) -> Self {
        let shape: Vec<_> = axes.iter().map(|axis| axis.len).collect();
        let from_end = |back: usize| axes.iter().nth_back(back).copied().unwrap_or(Axis::ONE);
        let mut map = Self::new(shape, [from_end(1), from_end(0)]);
        let mut stride = 1isize;
        for axis in axes.iter().rev().filter(|axis| **axis != Axis::ONE) {
            map = map.along(*axis, axis.tiles() as usize, stride);
            stride = stride.saturating_mul(axis.tiles() as isize);
        }
        map
    }
}

impl<const N: usize> From<[Axis; N]> for IndexMap {
    fn from(axes: [Axis; N]) -> Self {
        axes[..].into()
    }
}
