//! Looks for a launch that falls into a gap of the proof, among those that are too large to run.
//!
//! The proof's polynomials say at once whether a launch fails, however many rounds it has. So one number after another is
//! made large, and a launch that fails is lowered again by bisection.

use tt_kernel_ir::fault::{self, count};
use tt_kernel_ir::ir::{Op, Side};
use tt_kernel_ir::machine::Stop;
use tt_kernel_ir::program::KernelId;
use tt_kernel_ir::scalar::{UNKNOWN, Word};
use tt_kernel_ir::{Code, Diagnostic};

use super::model::{Fault, Model};
use super::run::Outcome;
use super::space::{DimensionId, Measure, Sample};
use super::valid::Valid;
use super::{SHRINK_STEPS, Search};
use crate::Finding;
use crate::proof::{Breach, Gaps, Place};

/// The budget for making samples valid.
const LARGE_STEPS: u64 = 250_000;
/// Odd numbers, so that blocks leave a tail.
const LARGE_VALUES: [Word; 4] = [(1 << 21) + 5, 1031, 67, (1 << 30) + 3];
/// What the other numbers are in a second pass. The 1 and the 2 of the first samples divide nearly every depth.
const ODD_SIZES: [Word; 2] = [3, 7];
/// Of the numbers in the gaps, this many of the greatest are tried.
const MAX_CONSTANTS: usize = 4;
/// The budget of the long runs, which a program with more counts than these does not get.
const LONG_STEPS: u64 = 800_000;
const MAX_LONG_COUNTS: usize = 4;
const LONGEST_RUN: Word = 4096;
/// A kernel is skimmed for this many stops.
const SKIM_STOPS: usize = 20_000;

impl Search<'_> {
    /// A mistake that no small sample shows, with a sample that does.
    pub(super) fn find_large(&mut self, gaps: &Gaps) -> Option<(Fault, Sample)> {
        self.steps = LARGE_STEPS;
        let dimensions = &self.model.space.dimensions;
        let free = self.free();
        let mut bases: Vec<_> = self.passed.iter().filter(|sample| !self.has_zero(sample)).take(2).cloned().collect();
        bases.extend(self.first_valid.clone().filter(|_| bases.is_empty()));

        let mut candidates: Vec<_> = bases.iter().map(|base| (base.clone(), None)).collect();
        for value in large_values(gaps) {
            for base in &bases {
                let raise = |at: &DimensionId, sample: &mut Sample| sample[*at] = value.min(dimensions[*at].greatest);
                for at in &free {
                    let mut one = base.clone();
                    raise(at, &mut one);
                    candidates.push((one, Some(*at)));
                }
                let mut all = base.clone();
                free.iter().for_each(|at| raise(at, &mut all));
                candidates.push((all, None));
            }
        }
        for size in ODD_SIZES {
            let Some(mut base) = bases.first().cloned() else { break };
            free.iter().for_each(|at| base[*at] = size.min(dimensions[*at].greatest));
            for (value, at) in large_values(gaps).into_iter().flat_map(|value| free.iter().map(move |at| (value, *at)))
            {
                let mut one = base.clone();
                one[at] = value.min(dimensions[at].greatest);
                candidates.push((one, Some(at)));
            }
        }
        for (sample, raised) in candidates {
            if self.steps == 0 || gaps.is_spent() {
                break;
            } else if let Some(valid) = self.falls_in(gaps, sample, raised)
                && let Some(found) = self.settle(gaps, valid, &free)
            {
                return Some(found);
            }
        }
        None
    }

    /// The counts that the host chooses.
    fn free(&self) -> Vec<DimensionId> {
        let dimensions = DimensionId::enumerate(&self.model.space.dimensions);
        let free = dimensions.filter(|(_, it)| matches!(it.measure, Measure::Count | Measure::Start) && !it.is_symbol);
        free.map(|(at, _)| at).collect()
    }

    /// Runs a few long samples of a small program, for the mistakes that the proof has no gap for.
    pub(super) fn find_long(&mut self) -> Option<(Fault, Sample)> {
        let space = &self.model.space;
        let free = Some(self.free()).filter(|free| free.len() <= MAX_LONG_COUNTS)?;
        let base = self.passed.iter().find(|sample| !self.has_zero(sample))?.clone();
        let beyond_literals = space.literals.iter().filter(|literal| (100..=LONGEST_RUN).contains(*literal));
        let values = [260].into_iter().chain(beyond_literals.map(|literal| literal + 1));
        self.steps = LONG_STEPS;
        self.sample_steps = Some(LONG_STEPS / 2);
        let (mut fault, mut valid, at) =
            values.flat_map(|value| free.iter().map(move |at| (*at, value))).find_map(|(at, value)| {
                let (fault, valid) = self.fails_with(&base, at, value.min(space.dimensions[at].greatest))?;
                Some((fault, valid, at))
            })?;
        let mut passes = base[at];
        self.steps = 4 * LONG_STEPS;
        while passes + 1 < valid.sample[at] && self.steps > 0 {
            let middle = passes.midpoint(valid.sample[at]);
            match self.fails_with(&valid.sample, at, middle) {
                Some(smaller) => (fault, valid) = smaller,
                None => passes = middle,
            }
        }
        self.fails_for_all_symbols(&fault, std::slice::from_ref(&valid.sample)).then_some((fault, valid.sample))
    }

    fn fails_with(&mut self, sample: &[Word], at: DimensionId, value: Word) -> Option<(Fault, Valid)> {
        let mut sample = sample.to_vec();
        sample[at] = value;
        let valid = self.nearest_valid(sample, Some(at))?;
        if valid.setup.assumed.is_some() || !self.model.fits_core(&valid.setup) {
            return None;
        }
        if let Outcome::Failed(fault) = self.try_sample(&valid) { Some((*fault, valid)) } else { None }
    }

    /// Samples that fail as a large one does, with its size moved to another count or shared with it. It comes last.
    pub(super) fn like(&mut self, gaps: &Gaps, sample: &[Word]) -> Vec<Sample> {
        let free = self.free();
        let mut failed = Vec::new();
        let largest = free.iter().copied().max_by_key(|at| sample[*at]);
        self.steps = LARGE_STEPS;
        for (largest, other) in free.iter().filter_map(|other| Some((largest.filter(|at| at != other)?, *other))) {
            for share in [2, 1000, sample[largest].max(1)] {
                let mut moved = sample.to_vec();
                moved[largest] = sample[largest] / share + Word::from(sample[largest] % share != 0);
                moved[other] = (sample[other] * share).min(self.model.space.dimensions[other].greatest);
                gaps.renew();
                failed.extend(self.falls_in(gaps, moved, Some(other)).map(|valid| valid.sample));
            }
        }
        failed.push(sample.to_vec());
        failed
    }

    fn falls_in(&mut self, gaps: &Gaps, sample: Sample, kept: Option<DimensionId>) -> Option<Valid> {
        let valid = self.nearest_valid(sample, kept)?;
        gaps.breach(&valid.witness, &|kernel| valid.setup.is_placed(kernel))?;
        (valid.setup.assumed.is_none() && self.model.over_budget(&valid.setup).is_none()).then_some(valid)
    }

    /// Lowers a sample that falls into a gap, and says what goes wrong with it.
    fn settle(&mut self, gaps: &Gaps, mut valid: Valid, free: &[DimensionId]) -> Option<(Fault, Sample)> {
        if self.model.traps(&valid) {
            self.steps = self.steps.saturating_sub(LARGE_STEPS / 16);
            return None;
        }
        self.steps = SHRINK_STEPS;
        for &at in free {
            gaps.renew();
            let mut passes = self.model.space.dimensions[at].values[0] - 1;
            while passes + 1 < valid.sample[at] {
                let mut lower = valid.sample.clone();
                // The least value is the likeliest, since most numbers do not matter.
                let is_first = passes < self.model.space.dimensions[at].values[0];
                lower[at] = if is_first { passes + 1 } else { passes.midpoint(lower[at]) };
                let middle = lower[at];
                match self.falls_in(gaps, lower, Some(at)) {
                    Some(smaller) => valid = smaller,
                    None => passes = middle,
                }
            }
        }
        gaps.renew();
        let found =
            self.confirm(gaps, &valid).filter(|fault| self.falls_in_for_all_symbols(fault, gaps, &valid.sample));
        // One false lead is all that the budget has room for.
        self.steps = 0;
        Some((found?, valid.sample))
    }

    /// A run has the last word, and the better message, if it ends within its budget.
    fn confirm(&mut self, gaps: &Gaps, valid: &Valid) -> Option<Fault> {
        let model = self.model;
        self.steps = SHRINK_STEPS;
        self.sample_steps = Some(SHRINK_STEPS);
        match self.try_sample(valid) {
            Outcome::Failed(fault) => return Some(*fault),
            Outcome::Unfinished if !model.traps(valid) => {}
            _ => return None,
        }
        let (gap, breach) = gaps.breach(&valid.witness, &|kernel| valid.setup.is_placed(kernel))?;
        let depth = valid.setup.sizes[gap.places[0].buffer].depth?;
        let fault = model.describe(&gap.places, &breach, depth)?;
        (!model.is_allowed(&fault) && !model.is_off_launch(&fault, &valid.sample, &valid.witness)).then_some(fault)
    }
}

/// The numbers in the gaps and their neighbours, the greatest first, and then some that are merely large.
fn large_values(gaps: &Gaps) -> Vec<Word> {
    let mut constants = gaps.constants();
    // Greater ones are the limits of types.
    constants.retain(|constant| (33..1 << 30).contains(constant));
    constants.sort_unstable();
    constants.dedup();
    let near = constants.iter().rev().take(MAX_CONSTANTS).flat_map(|&n| [n + 1, n, n + 2, n - 1, 2 * n + 1]);
    near.chain(LARGE_VALUES).collect()
}

impl Model<'_> {
    /// Whether a kernel fails a check of its own in the first or the last rounds of its loops. Such a sample is not one
    /// that the program is meant for.
    pub(super) fn traps(&self, valid: &Valid) -> bool {
        KernelId::all(&self.kernels).filter(|kernel| valid.setup.is_placed(*kernel)).any(|kernel| {
            let mut machine = self.machine(kernel, &valid.witness, &valid.setup);
            for _ in 0..SKIM_STOPS {
                match machine.run(&mut 0) {
                    Stop::End | Stop::Undecided(_) => return false,
                    Stop::Trap(..) => return true,
                    Stop::OutOfSteps(_) => machine.skip_rounds(),
                    Stop::Effect(effect) => match effect.op {
                        Op::Fail(_) => return true,
                        Op::Load { to, .. } | Op::SemaphoreLoad { to, .. }
                            if !self.kernels[kernel].outline.guessed.contains(&to) =>
                        {
                            machine.set_var(to, UNKNOWN)
                        }
                        _ if matches!(machine.check_bounds(&effect.op), Some(Err(_))) => return true,
                        _ => {}
                    },
                }
            }
            false
        })
    }

    /// The mistake, unless the breach does not show that a launch fails.
    fn describe(&self, places: &[Place], breach: &Breach<Word>, depth: Word) -> Option<Fault> {
        let name = |place: &Place| &self.kernels[place.kernel].function.name;
        let first = &places[0];
        let buffer = self.buffers[first.buffer].name;
        let (blamed, error, of_others) = match *breach {
            Breach::Totals { pushed, popped } => {
                let (producer, consumer) = (name(first), name(&places[1]));
                let totals =
                    format!("`{producer}` pushes {} in all, and `{consumer}` pops {popped}", count(pushed, "page"));
                let (blamed, code, message) = match pushed - popped {
                    ..0 => (1, Code::Starved, format!("`{consumer}` waits for ever on `{buffer}`")),
                    left if left > depth => {
                        (0, Code::NeverFreed, format!("`{producer}` waits for ever for room in `{buffer}`"))
                    }
                    left => (
                        0,
                        Code::Unconsumed,
                        format!("`{producer}` leaves {} in `{buffer}` that nothing pops", count(left, "page")),
                    ),
                };
                let help = format!("make `{producer}` push as many pages as `{consumer}` pops");
                (blamed, Diagnostic::new(code, message).note(totals).help(help), "the other end")
            }
            Breach::Abandoned => {
                let (code, room) =
                    if first.side == Side::Front { (Code::Starved, "on") } else { (Code::NeverFreed, "for room in") };
                let error = Diagnostic::new(code, format!("`{}` waits for ever {room} `{buffer}`", name(first)));
                (
                    0,
                    error.help("make the last window no larger than what is left"),
                    "the other end has finished after this",
                )
            }
            Breach::Cycle => {
                let names: Vec<_> = places.iter().map(|place| format!("`{}`", name(place))).collect();
                let (code, message) = match (&names[..], first.side) {
                    ([only], Side::Front) => (Code::Starved, format!("{only} waits for ever on `{buffer}`")),
                    ([only], Side::Back) => (Code::NeverFreed, format!("{only} waits for ever for room in `{buffer}`")),
                    _ => (Code::WaitCycle, format!("{} wait for each other", names.join(" and "))),
                };
                let help = "fill and drain the buffers in the same order, or make them deep enough for all that is pushed first";
                (0, Diagnostic::new(code, message).help(help), "the other one waits here")
            }
            Breach::TooLarge { count, depth } => (0, fault::window_too_large(buffer, first.side, count, depth), ""),
            Breach::Crosses { slot, count, depth } => {
                let action = if first.side == Side::Front { "pop" } else { "push" };
                (0, fault::crosses_end(buffer, action, slot as u64, count as u64, depth as u64), "")
            }
            Breach::Wraps | Breach::Ends => return None,
        };
        let function = |place: &Place| self.kernels[place.kernel].function;
        let mut finding = Finding::new(function(&places[blamed]), places[blamed].loc, error);
        for (_, other) in places.iter().enumerate().filter(|(at, _)| *at != blamed) {
            finding = finding.also(function(other), other.loc, of_others);
        }
        let (kernels, buffers) = places.iter().map(|place| (place.kernel, place.buffer)).unzip();
        Some(Fault { finding, kernels, buffers })
    }
}
