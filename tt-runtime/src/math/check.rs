//! Tests of values, which the math threads make between the steps that compute them.

use super::step::Formatted;
use crate::garbage::{Mask, Site};

pub(crate) enum Subject<R> {
    /// The last operation on this slot must not have met Wormhole's fault.
    Fault(u32),
    /// Nor must it have added to an infinite sum.
    Overflow(u32),
    FiniteSlot(u32),
    FiniteTile(Formatted<R>),
}

impl<R> Subject<R> {
    pub(super) fn map<Q>(&self, read: impl FnOnce(&R) -> Q) -> Subject<Q> {
        match self {
            Self::Fault(slot) => Subject::Fault(*slot),
            Self::Overflow(slot) => Subject::Overflow(*slot),
            Self::FiniteSlot(slot) => Subject::FiniteSlot(*slot),
            Self::FiniteTile(tile) => Subject::FiniteTile(tile.map(read)),
        }
    }
}

/// The elements that a check passes over. Mostly they are whole rows, which need no allocation.
#[derive(Clone)]
pub(crate) enum Ignored {
    /// A bit for each row.
    Rows(u32),
    Elements(Box<Mask>),
}

impl From<Mask> for Ignored {
    #[inline]
    fn from(mask: Mask) -> Self {
        if mask.0.iter().any(|&columns| columns != 0 && columns != u32::MAX) {
            return Self::Elements(Box::new(mask));
        }
        Self::Rows((0..).zip(mask.0).fold(0, |rows, (row, columns)| rows | columns & 1 << row))
    }
}

impl Ignored {
    fn mask(&self) -> Mask {
        match self {
            Self::Rows(rows) => Mask(std::array::from_fn(|row| if rows >> row & 1 == 0 { 0 } else { u32::MAX })),
            Self::Elements(mask) => **mask,
        }
    }

    pub(super) fn heap_bytes(&self) -> usize {
        match self {
            Self::Rows(_) => 0,
            Self::Elements(_) => size_of::<Mask>(),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Check {
    /// Its place among the checks of the run, so that the same failure is reported whichever thread is first.
    pub number: u64,
    pub site: Site,
    pub ignored: Ignored,
}

/// A check that failed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Finding {
    number: u64,
    pub site: Site,
    pub row: u32,
    pub column: u32,
    pub is_dst_fault: bool,
}

impl Check {
    /// `found` are the elements that went wrong.
    pub(super) fn judge(&self, found: [u32; 32], is_dst_fault: bool) -> Option<Finding> {
        let (row, column) = (Mask(found) & !self.ignored.mask()).first()?;
        Some(Finding { number: self.number, site: self.site, row, column, is_dst_fault })
    }
}

impl Finding {
    pub(super) fn first(findings: [Option<Self>; 2]) -> Option<Self> {
        findings.into_iter().flatten().min_by_key(|finding| finding.number)
    }
}
