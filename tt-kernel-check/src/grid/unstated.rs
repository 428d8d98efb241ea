//! The search for a program that does not state its grids: for each set of plain counts, some launch must suit it.
//!
//! A launch on one core often passes by doing nothing, so passing is not enough. A failure is *excused* once every line
//! that it exercised has also been exercised by a launch that passes, with the same plain counts. The counts are suited
//! if all failures are excused.

use std::cmp::Reverse;
use std::collections::{HashSet, VecDeque};

use tt_kernel_ir::{Core, Cores};

use super::depends::HERE;
use super::grids::{SMALL_CORES, with_area};
use super::inputs::{Choice, Setting};
use super::launch::Launch;
use super::model::Lines;
use super::run::Trace;
use super::search::{End, Failure, MAX_ROUNDS, Outcome, SAMPLE_STEPS, SEARCH_STEPS, Search};
use crate::sample::model::Invalid;

/// How often a launch is changed to get round its failure, and the result again.
const MAX_CHANGES: u8 = 2;
/// If the launches that might suit some counts were unfit, this many sets of counts are tried.
const MAX_UNSUITED: usize = 4;
const RULE_OUT: &str = "if no launch has these values, rule them out with `#[requires(..)]`";
const STATE_GRIDS: &str = "state the grids and tie the arguments to them, as in `#[requires(width == launch.width())]`";

/// The launches that have been tried for one set of plain counts.
#[derive(Default)]
struct Trials {
    seen: HashSet<Launch>,
    /// Changed launches that are yet to be tried, each with how often it has been changed.
    changed: VecDeque<(Launch, u8)>,
    /// The launches that passed and exercised a new line, and those lines.
    passing: Vec<Launch>,
    passed: Lines,
    /// The failures that are not excused.
    failures: Vec<Failure>,
    has_passed: bool,
    has_unfit: bool,
    is_incomplete: bool,
    /// The plain counts themselves break a requirement.
    is_invalid: bool,
}

impl Trials {
    /// The failure that looks most like a launch that was meant.
    fn likeliest(&self) -> Option<&Failure> {
        self.failures.iter().min_by_key(|Failure { trace, launch, .. }| {
            let bounds = launch.bounds();
            let has_odd_rectangle = launch
                .choice
                .iter()
                .any(|it| matches!(*it, Setting::Place(place) if place.len() > 1 && place != bounds));
            let has_holes = bounds.len() as usize != launch.cores.len();
            let shortfall = trace.shortfall.map(|(reached, wanted)| reached.abs_diff(wanted));
            let reach = (Reverse(trace.exercised.len()), !trace.missing.is_empty() || trace.covers_too_much);
            (has_odd_rectangle, reach, shortfall, has_holes, launch.cores.len())
        })
    }
}

impl Search<'_> {
    pub(super) fn check_unstated(&mut self) -> Result<(), End> {
        // The launches that have suited earlier counts.
        let mut suited: Vec<Launch> = Vec::new();
        let mut unsuited: Vec<(Choice, Trials)> = Vec::new();
        let mut seen = HashSet::new();
        self.limit = self.search_steps();
        for round in 0..MAX_ROUNDS {
            let mut counts = self.inputs.counts(round, self.roles.important & !self.roles.placement, Cores::grid(1, 1));
            for (at, _) in self.inputs.within(self.roles.placement) {
                counts[at] = Setting::Number(1);
            }
            // Until a launch has exercised something, more is at stake than further samples.
            let budget = if self.passed.is_empty() { 2 * SAMPLE_STEPS } else { SAMPLE_STEPS };
            if self.spent >= if unsuited.is_empty() { budget } else { self.search_steps() } {
                break;
            } else if !seen.insert(counts.clone()) {
                continue;
            } else if !suited.is_empty() {
                self.retry(&suited, &counts)?;
                continue;
            }
            let mut trials = Trials::default();
            self.explore(&mut trials, &counts, SAMPLE_STEPS / (4 + 4 * round as u64))?;
            if trials.failures.is_empty() {
                suited = trials.passing;
                for (counts, _) in unsuited.drain(..).filter(|_| !suited.is_empty()).collect::<Vec<_>>() {
                    self.retry(&suited, &counts)?;
                }
                continue;
            }
            let is_settled = trials.is_incomplete || !trials.has_unfit && self.roles.symbols == 0;
            unsuited.push((counts, trials));
            if is_settled || unsuited.len() == MAX_UNSUITED {
                break;
            }
        }
        let Some((_, trials)) = unsuited.first() else { return Ok(()) };
        let failure = trials.likeliest().expect("counts are unsuited only if a launch failed");
        if trials.has_unfit && !failure.trace.has_contact {
            return Err(self.unsure(failure, "the launches that might suit the program fail on one core", STATE_GRIDS));
        }
        self.check_blame(trials, failure)?;
        let has_counts = self.inputs.within(self.roles.shown & !self.roles.placement).next().is_some();
        Err(self.refuse(failure, "no other grid that was tried does better", has_counts.then_some(RULE_OUT)))
    }

    /// A search that can end in no more than a warning gets a smaller budget.
    fn search_steps(&self) -> u64 {
        if self.grid.uses_fabric || self.roles.untied != 0 { 3 * SAMPLE_STEPS / 2 } else { SEARCH_STEPS }
    }

    /// Runs launches that have passed with other counts. If one now fails, another has to be found.
    fn retry(&mut self, suited: &[Launch], counts: &Choice) -> Result<(), End> {
        let mut trials = Trials::default();
        self.limit = SAMPLE_STEPS.max(self.spent + SAMPLE_STEPS / 4).min(self.search_steps());
        for earlier in suited {
            let mut launch = Launch { choice: counts.clone(), ..earlier.clone() };
            for (at, _) in self.inputs.within(self.roles.placement) {
                launch.choice[at] = earlier.choice[at];
            }
            self.consider(&mut trials, launch, 0)?;
        }
        self.limit = self.search_steps();
        let Some(first) = trials.failures.first().map(|failure| failure.launch.clone()) else { return Ok(()) };
        trials.is_incomplete = false;
        self.explore(&mut trials, counts, 0)?;
        let Some(failure) = trials.failures.iter().find(|failure| failure.launch == first) else { return Ok(()) };
        self.check_blame(&trials, failure)?;
        let note = "this grid suits the program for other arguments, and none that was tried does for these";
        Err(self.refuse(failure, note, Some(RULE_OUT)))
    }

    /// Fails if the launch that suits the program may be one that the search could not try.
    fn check_blame(&mut self, trials: &Trials, failure: &Failure) -> Result<(), End> {
        if self.grid.uses_fabric {
            let help = "state the launches with a `#[requires]` on `launch`, and one on `fabric`";
            return Err(self.unsure(
                failure,
                "nothing says which chips run the program, or with which arguments",
                help,
            ));
        }
        if let Some((_, input)) = self.inputs.within(self.roles.untied).next() {
            let reason = format!("nothing says how `{}` differs from core to core", input.owner);
            let help = "work it out from `noc.here()`, or say what it is with `core` in a `#[requires]`";
            return Err(self.unsure(failure, &reason, help));
        }
        if trials.is_incomplete {
            return Err(self.unsure(failure, "there are too many grids and arguments to try", STATE_GRIDS));
        }
        self.check_symbols(failure)
    }

    /// Tries grids and placements until every failure is excused. For `spare_steps`, it also looks for
    /// launches that exercise every line.
    fn explore(&mut self, trials: &mut Trials, counts: &Choice, spare_steps: u64) -> Result<(), End> {
        let until = self.spent + spare_steps;
        let is_done = |search: &Self, trials: &Trials| {
            let wants_more = search.spent < until && trials.passed.len() < search.grid.lines.len();
            trials.is_invalid || search.spent >= search.limit || trials.failures.is_empty() && !wants_more
        };
        let grids = self.grids(&self.plain_counts(counts));
        // The likeliest placement on each small grid comes before the others on any.
        let small = grids.iter().take_while(|(_, cores)| cores.len() <= SMALL_CORES).map(|grid| (*grid, 1));
        for ((mesh, cores), most) in small.chain(grids.iter().map(|grid| (*grid, usize::MAX))) {
            let (choices, is_complete) = self.placements(counts, mesh, cores);
            trials.is_incomplete |= !is_complete;
            for choice in choices.into_iter().take(most) {
                self.consider(trials, Launch { mesh, cores: cores.iter().collect(), choice }, 0)?;
                if is_done(self, trials) {
                    trials.is_incomplete |= self.spent >= self.limit;
                    return Ok(());
                }
            }
        }
        while let Some((launch, changes)) = trials.changed.pop_front().filter(|_| !is_done(self, trials)) {
            self.consider(trials, launch, changes)?;
        }
        trials.is_incomplete |= self.spent >= self.limit;
        Ok(())
    }

    fn consider(&mut self, trials: &mut Trials, launch: Launch, changes: u8) -> Result<(), End> {
        if !trials.seen.insert(launch.clone()) {
            return Ok(());
        }
        let others = match self.attempt(&launch)? {
            Outcome::Passed(lines) => {
                trials.has_passed = true;
                let is_new = !lines.is_subset(&trials.passed);
                trials.passed.extend(lines);
                trials.failures.retain(|failure| !failure.trace.exercised.is_subset(&trials.passed));
                trials.passing.extend(is_new.then_some(launch));
                return Ok(());
            }
            Outcome::Failed(failure) => {
                let others = self.changes(&launch, &failure.trace);
                if !trials.has_passed || !failure.trace.exercised.is_subset(&trials.passed) {
                    trials.failures.push(*failure);
                }
                others
            }
            Outcome::Unfit(trace) => {
                trials.has_unfit = true;
                self.changes(&launch, &trace)
            }
            Outcome::Invalid(Invalid::Requirement(broken)) => {
                let formula = self.grid.model.requirements[broken].formula;
                let is_plain = self.roles.requirements[broken] & (self.roles.placement | HERE) == 0;
                let is_everywhere = self.grid.model.program.requires.iter().any(|it| std::ptr::eq(it, formula));
                trials.is_invalid |= is_plain && is_everywhere && !self.grid.model.program.names_launch(formula);
                return Ok(());
            }
            Outcome::Invalid(_) | Outcome::OutOfSteps => return Ok(()),
        };
        if changes < MAX_CHANGES {
            trials.changed.extend(others.into_iter().map(|other| (other, changes + 1)));
        }
        Ok(())
    }

    /// Launches that may get round what went wrong in one.
    fn changes(&self, launch: &Launch, trace: &Trace) -> Vec<Launch> {
        let mut sets: Vec<Vec<Core>> = Vec::new();
        let mut others = Vec::new();
        if !trace.missing.is_empty() {
            let mut cores: Vec<_> = launch.cores.iter().chain(&trace.missing).copied().collect();
            cores.sort_by_key(|core| (core.y, core.x));
            sets.push(Cores::around(cores.iter().copied()).iter().collect());
            sets.push(cores);
        }
        if let Some((reached @ 1.., wanted)) = trace.shortfall {
            // The host may pass the number of signals that come.
            for (at, _) in self.inputs.within(self.roles.one_sided) {
                let mut other = launch.clone();
                if let Setting::Number(number) = &mut other.choice[at] {
                    *number = reached.into();
                    others.push(other);
                }
            }
            // Or more cores may send them, with the waiting core among them or not.
            for waiting in [0, 1].into_iter().filter(|_| self.roles.one_sided == 0) {
                let senders = (launch.cores.len() as u64 - waiting) * u64::from(wanted);
                let (width, height) = self.grid.model.program.limits.grid();
                if senders.is_multiple_of(reached.into()) && senders / u64::from(reached) <= u64::from(width * height) {
                    let grids = with_area((senders / u64::from(reached) + waiting) as u32);
                    let grids = grids.map(|(width, height)| Cores::grid(width, height));
                    sets.extend(grids.filter(|cores| self.fits_chip(*cores)).map(|cores| cores.iter().collect()));
                }
            }
        }
        if !trace.strays.is_empty() {
            sets.push(launch.cores.iter().filter(|core| !trace.strays.contains(core)).copied().collect());
        }
        others
            .extend(sets.into_iter().filter(|cores| !cores.is_empty()).map(|cores| Launch { cores, ..launch.clone() }));
        others
    }
}
