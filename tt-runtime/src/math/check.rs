//! Tests of values, which the math threads make between the steps that compute them.

use tt_tile_math::{Slot, non_finite};

use super::step::TileOperand;
use crate::garbage::{Mask, Site};

pub(crate) enum Subject<'p> {
    /// The last operation on this slot must not have met Wormhole's fault.
    Fault(usize),
    /// Nor must it have added to an infinite sum.
    Overflow(usize),
    FiniteSlot(usize),
    FiniteTile(TileOperand<'p>),
}

pub(crate) struct Check {
    /// Its place among the checks of the run, so that the same failure is reported whichever thread is first.
    pub number: u64,
    pub site: Site,
    pub ignored: Option<Box<Mask>>,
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
    pub(super) fn run(&self, subject: &Subject<'_>, dst: &mut [Slot]) -> Option<Finding> {
        let found = Mask(match subject {
            Subject::Fault(slot) => dst[*slot].take_faults(),
            Subject::Overflow(slot) => dst[*slot].take_overflows(),
            Subject::FiniteSlot(slot) => dst[*slot].non_finite(),
            Subject::FiniteTile(operand) => non_finite(operand.tile()),
        }?);
        let (row, column) = self.ignored.as_deref().map_or(found, |ignored| found & !*ignored).first()?;
        let is_dst_fault = matches!(subject, Subject::Fault(_));
        Some(Finding { number: self.number, site: self.site, row, column, is_dst_fault })
    }
}

impl Finding {
    pub(super) fn first(findings: [Option<Self>; 2]) -> Option<Self> {
        findings.into_iter().flatten().min_by_key(|finding| finding.number)
    }
}
