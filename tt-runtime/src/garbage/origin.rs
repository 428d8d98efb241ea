//! Where some garbage came from.

use crate::launch::{AreaId, BufferId, TensorId};
use crate::order::Site;

/// What the garbage was at first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Source {
    /// The padding of a tensor.
    Padding { tensor: TensorId },
    /// Memory that nothing wrote.
    Unwritten { area: AreaId, cell: u32 },
    /// What a popped page left in its slot.
    Stale { area: AreaId, cell: u32 },
    /// What was written through another buffer, which shares the memory of this one.
    Overwritten { area: AreaId, cell: u32, by: BufferId },
    /// The rows of a slot of DST that lie below a short tile.
    BelowShortTile,
    /// What Blackhole's vector unit finds beside the results of a column reduction.
    Dst,
    /// What a minimum leaves in its slot beside the results.
    PartialMinimum,
    /// The columns that `call_vector_col` does not compute.
    BesideColumn,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct GarbageOrigin {
    pub source: Source,
    /// Whether it passed only factors that are known not to be zero.
    pub is_certain: bool,
    /// Where it was first read. Padding is not given one until math reads it.
    pub read: Option<Site>,
    /// Where it first spread to other elements.
    pub spread: Option<Site>,
}

impl GarbageOrigin {
    pub fn new(source: Source) -> Self {
        Self { source, is_certain: true, read: None, spread: None }
    }

    pub fn read_at(self, site: Site) -> Self {
        Self { read: self.read.or(Some(site)), ..self }
    }

    /// Whether one error message would do for both. This bounds the layers of a page, however much is added into it.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        let is_same_source = match (self.source, other.source) {
            (Source::Unwritten { area, .. }, Source::Unwritten { area: other, .. })
            | (Source::Overwritten { area, .. }, Source::Overwritten { area: other, .. })
            | (Source::Stale { area, .. }, Source::Stale { area: other, .. }) => area == other,
            (source, other) => source == other,
        };
        is_same_source && self.is_certain == other.is_certain && self.read.is_some() == other.read.is_some()
    }

    /// Whether it is memory that nothing wrote, and is still where it was.
    pub fn is_gap(&self) -> bool {
        matches!(self.source, Source::Unwritten { .. }) && self.read.is_none()
    }

    /// Whether it is what a popped page left, and is still in its slot.
    pub fn is_leftover(&self) -> bool {
        matches!(self.source, Source::Stale { .. }) && self.read.is_none()
    }
}
