//! Loads whose range the kernel states, and how `verify` decides a launch that they steer.
//!
//! Such a value is at first unknown within its bounds, which is enough for an index or the page of an input. If a count
//! or a branch needs it, the launch is verified again for each value. Kernels that load one element of a tensor, with
//! one range, see the same value.

use tt_kernel_ir::ir::Bounded;
use tt_kernel_ir::machine::Reg;
use tt_kernel_ir::unknown::{Origin, Unknown, is_unknown};
use tt_kernel_ir::{Diagnostic, fault};

use super::state::{Start, StatedLoad};
use super::turn::{Flow, Halt, Turn};
use super::{Outcome, run};
use crate::error::{Error, Result};
use crate::launch::Placed;
use crate::memory::PageList;
use crate::memory::padding::Padding;

/// The most combinations of values that a launch is verified for.
const MAX_CASES: u64 = 4096;

impl StatedLoad {
    /// Whether each of its values can be tried.
    pub(super) fn has_few_values(&self) -> bool {
        (1..MAX_CASES).contains(&u64::from(self.greatest - self.least))
    }
}

impl Turn<'_, '_> {
    /// Holds the value that was just loaded to the range from `least` to `greatest`.
    pub fn state_range(&mut self, what: &Bounded, [least, value, greatest]: [Reg; 3]) -> Flow {
        let (least, greatest, word) = (self.number(least)?, self.number(greatest)?, self.task.machine.get(value));
        if !is_unknown(word) || least > greatest {
            let word = if is_unknown(word) { least.into() } else { word };
            return Ok(fault::check_slice(what, least.into(), word, greatest.into())?);
        } else if Unknown::of(word).is_some_and(|unknown| self.world.garbage_of(unknown.origin).is_some()) {
            return self.number(value).map(drop).map_err(Halt::from);
        }
        let load = self.task.loaded.map(|datum| StatedLoad { datum, least, greatest });
        let assumed = self.world.start.assumed.iter().find(|(assumed, _)| Some(*assumed) == load);
        let word = assumed.map(|(_, value)| (*value).into()).unwrap_or_else(|| {
            let origin = load.map_or(Origin::Data, |load| {
                self.world.stated.push(load);
                Origin::Stated(self.world.stated.len() as u32 - 1)
            });
            Unknown { bounds: Some((least.into(), greatest.into())), ..Unknown::new(origin) }.word()
        });
        self.task.machine.refine(value, word);
        Ok(())
    }
}

/// Checks a launch without data. The report is that of the slowest case.
pub(crate) fn verify(placed: &Placed<'_>, tensors: &[PageList]) -> Result<Outcome> {
    let start = Start { has_data: false, ..Start::new(tensors, Padding::Zero) };
    Search { placed, steps_left: placed.settings.step_limit }.explore(start, 1)
}

struct Search<'a> {
    placed: &'a Placed<'a>,
    /// All cases together keep to the launch's limit.
    steps_left: u64,
}

impl Search<'_> {
    /// `cases` is the number of combinations of the values that `start` assumes.
    fn explore(&mut self, mut start: Start<'_>, cases: u64) -> Result<Outcome> {
        let mut open = run(self.placed, start).map_err(|error| self.note_values(error, start.assumed))?;
        self.steps_left = self.steps_left.saturating_sub(open.steps);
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
