//! Loads whose range the kernel states, and how `verify` decides a launch that they steer.
//!
//! Such a value is at first unknown within its bounds, which is enough for an index or the page of an input. If a count
//! or a branch needs it, the launch is verified again for each value. Kernels that load one element of a tensor, with
//! one range, see the same value.

use tt_kernel_ir::Diagnostic;
use tt_kernel_ir::ir::{Bounded, Op};

use super::data::StatedLoad;
use super::{Outcome, SkippedChecks, Start, run};
use crate::error::{Error, Result};
use crate::launch::Placed;
use crate::memory::PageList;
use crate::memory::padding::Padding;

const MAX_CASES: u64 = StatedLoad::MAX_CASES;

/// Checks a launch without data. The report is that of the slowest case.
pub(crate) fn verify(placed: &Placed<'_>, tensors: &[PageList]) -> Result<Outcome> {
    search(placed, Start { has_data: false, is_in_place: false, ..Start::new(tensors, Padding::Zero) })
}

/// The same for a launch that something else will run. The pages that it writes are given as zeros.
pub(crate) fn verify_in_place(placed: &Placed<'_>, tensors: &[PageList]) -> Result<Outcome> {
    search(placed, Start { has_data: false, ..Start::new(tensors, Padding::Zero) })
}

fn search(placed: &Placed<'_>, start: Start<'_>) -> Result<Outcome> {
    let stated_range = placed.has_op(|op| matches!(op, Op::Slice { what: Bounded::Stated(_), .. }));
    let skipped = SkippedChecks { stated_range, ..SkippedChecks::default() };
    let mut search = Search { placed, steps_left: placed.settings.step_limit, skipped };
    let outcome = search.explore(start, 1)?;
    Ok(Outcome { skipped: search.skipped, steps: placed.settings.step_limit - search.steps_left, ..outcome })
}

struct Search<'a> {
    placed: &'a Placed<'a>,
    /// All cases together keep to the launch's limit.
    steps_left: u64,
    /// Those of all cases so far.
    skipped: SkippedChecks,
}

impl Search<'_> {
    /// `cases` is the number of combinations of the values that `start` assumes.
    fn explore(&mut self, mut start: Start<'_>, cases: u64) -> Result<Outcome> {
        let mut open = run(self.placed, start).map_err(|error| self.note_values(error, start.assumed))?;
        self.steps_left = self.steps_left.saturating_sub(open.steps);
        self.skipped = self.skipped.union(open.skipped);
        let Some(unchecked) = &mut open.undecided else { return Ok(open) };
        // Two ranges for one element are not independent, so a mistake in some combination might not be real.
        let is_new = |load: &StatedLoad| start.assumed.iter().all(|(other, _)| other.datum != load.datum);
        let Some(load) = unchecked.load.filter(is_new) else { return Ok(open) };
        let cases = cases * (u64::from(load.greatest - load.least) + 1);
        let mut slowest: Option<Outcome> = None;
        for value in load.least..=load.greatest {
            if cases > MAX_CASES || self.steps_left == 0 {
                let note = format!(
                    "the stated ranges are too large: at most {MAX_CASES} cases are tried, within one step limit"
                );
                unchecked.reason.notes.push(note);
                return Ok(open);
            }
            let assumed = [start.assumed, &[(load, value)]].concat();
            let outcome = self.explore(Start { assumed: &assumed, ..start }, cases)?;
            if outcome.undecided.is_some() {
                return Ok(Outcome { is_blind: true, ..outcome });
            }
            start.sync = outcome.sync;
            slowest = slowest.into_iter().chain([outcome]).max_by_key(|outcome| outcome.report.cycles());
        }
        Ok(slowest.map_or(open, |slowest| Outcome { sync: start.sync, ..slowest }))
    }

    fn note_values(&self, error: Error, assumed: &[(StatedLoad, u32)]) -> Error {
        let (first, others) = error.diagnostics().split_first().expect("an error has a diagnostic");
        let note = |error: Diagnostic, (load, value): &(StatedLoad, u32)| {
            let (tensor, element) = load.datum.parts();
            let width = u64::from(self.placed.tensors[tensor].raw.layout().page_shape.elements());
            let name = self.placed.tensor_name(tensor);
            error.note(format!(
                "this is when element {} of page {} of {name} is {value}",
                element % width,
                element / width
            ))
        };
        Error::from(assumed.iter().fold(first.clone(), note)).and(others.iter().cloned())
    }
}
