//! What a run knows of one page, or of one slot of DST.

use std::ops::Range;

use tt_kernel_ir::ir::Loc;
use tt_kernel_ir::program::KernelId;
use tt_kernel_ir::scalar::{Word, to_float};

use super::set::Set;
use crate::sample::launches::tensor::TensorId;
use crate::sample::model::BufferId;

/// What some garbage was at first.
#[derive(Clone, Copy)]
pub(super) enum Source {
    Padding(TensorId),
    /// A slot that nothing has filled, or not since it was popped.
    Unfilled(BufferId),
    PartialMinimum,
}

#[derive(Clone, Copy)]
pub(super) struct Origin {
    pub(super) source: Source,
    /// The first operation that has read it.
    pub(super) read: Option<(KernelId, Loc)>,
}

#[derive(Clone)]
pub(super) struct Page {
    /// The elements that certainly depend on garbage.
    pub(super) garbage: Set,
    /// Where some of that garbage came from. There is one if there is garbage.
    pub(super) origin: Option<Origin>,
    /// The elements that some data make other than zero, so that as factors they let garbage through.
    pub(super) live: Set,
    /// Whether it depends on a tensor's data, rather than on constants alone.
    pub(super) has_data: bool,
    /// The elements that are certainly zero.
    pub(super) zeros: Set,
}

impl Page {
    /// What the run has not followed. It causes no error, and lets no garbage through.
    pub(super) const UNKNOWN: Self =
        Self { garbage: Set::None, origin: None, live: Set::None, has_data: false, zeros: Set::None };
    pub(super) const DATA: Self =
        Self { garbage: Set::None, origin: None, live: Set::All, has_data: true, zeros: Set::None };
    pub(super) const ZERO: Self =
        Self { garbage: Set::None, origin: None, live: Set::None, has_data: false, zeros: Set::All };

    pub(super) fn garbage(origin: Origin) -> Self {
        Self { garbage: Set::All, origin: Some(origin), ..Self::UNKNOWN }
    }

    pub(super) fn unfilled(buffer: BufferId) -> Self {
        Self::garbage(Origin { source: Source::Unfilled(buffer), read: None })
    }

    /// A page full of one float. An infinity is no live factor, since kernels mask with those.
    pub(super) fn constant(word: Word) -> Self {
        let is_live = (1e-20..1e20).contains(&to_float(word).abs());
        Self { live: Set::all_if(is_live), zeros: Set::all_if(word == 0), ..Self::UNKNOWN }
    }

    /// The page as an operation at `site` takes it.
    pub(super) fn read_at(&self, site: (KernelId, Loc)) -> Self {
        let garbage = self.garbage.settled();
        let origin = self.origin.filter(|_| !matches!(garbage, Set::None));
        let origin = origin.map(|origin| Origin { read: origin.read.or(Some(site)), ..origin });
        Self { garbage, origin, ..self.clone() }
    }

    pub(super) fn is_zero(&self) -> bool {
        matches!(self.zeros, Set::All)
    }

    /// The elements that let another operand's garbage through a product.
    pub(super) fn passes(&self) -> Set {
        self.live.or(&self.garbage)
    }

    /// The origin to name for a result of both. A page that was not filled is the graver mistake.
    pub(super) fn origin_with(&self, other: &Self) -> Option<Origin> {
        match other.origin {
            Some(Origin { source: Source::Unfilled(_), .. }) if !self.is_unfilled() => other.origin,
            _ => self.origin.or(other.origin),
        }
    }

    fn is_unfilled(&self) -> bool {
        matches!(self.origin, Some(Origin { source: Source::Unfilled(_), .. }))
    }

    /// Overwrites `elements` of a page of `width` with those of `source` from `first` on.
    pub(super) fn copy(&mut self, elements: Range<usize>, width: usize, source: &Self, first: usize) {
        self.garbage.copy(elements.clone(), width, &source.garbage, first);
        self.live.copy(elements.clone(), width, &source.live, first);
        self.zeros.copy(elements.clone(), width, &source.zeros, first);
        let is_whole = elements.len() == width;
        self.origin = source.origin.or(self.origin.filter(|_| !is_whole));
        self.has_data = source.has_data || self.has_data && !is_whole;
    }
}
