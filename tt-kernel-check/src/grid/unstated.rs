//! The search for a program that does not state its grids: for each set of plain counts, some launch must suit it.
//!
//! A launch on one core often passes by doing nothing, so passing is not enough. A failure is *excused* once every line
//! that it exercised has also been exercised by a launch that passes, with the same plain counts. The counts are suited
//! if all failures are excused.

use std::cmp::Reverse;
use std::collections::{HashSet, VecDeque};

use tt_kernel_ir::{Code, Cores};

use super::depends::HERE;
use super::grids::SMALL_CORES;
use super::inputs::{Choice, Setting};
use super::launch::{Launch, Mesh};
use super::model::Lines;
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
            let lacks_cores = !trace.missing.is_empty()
                || trace.covers_too_much
                || trace.named.iter().any(|core| !launch.cores.contains(core));
            // Best of all, every kernel has ended. Next best, the wait has had some of its signals.
            let progress = (trace.shortfall.map(|(reached, _)| reached == 0), Reverse(trace.exercised.len()));
            let cores = launch.cores.len();
            (has_odd_rectangle, !trace.has_contact, lacks_cores, progress, shortfall, has_holes, cores == 1, cores)
        })
    }
}

impl Search<'_> {
    pub(super) fn check_unstated(&mut self) -> Result<(), End> {
        // The launches that have suited earlier counts.
        let mut suited: Vec<Launch> = Vec::new();
        let mut unsuited: Vec<(Choice, Trials)> = Vec::new();
        let mut seen = HashSet::new();
        // Until a launch suits the program, more is at stake than further samples.
        let mut until = 2 * SAMPLE_STEPS;
        for round in 0..MAX_ROUNDS {
            self.limit = self.search_steps();
            let mut counts = self.inputs.counts(round, self.roles.important & !self.roles.placement, Cores::grid(1, 1));
            for (at, _) in self.inputs.within(self.roles.placement) {
                counts[at] = Setting::Number(1);
            }
            if self.spent >= if unsuited.is_empty() { until } else { self.limit } {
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
                if !suited.is_empty() {
                    until = SAMPLE_STEPS.max(self.spent + SAMPLE_STEPS / 2);
                }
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
        self.check_blame(failure)?;
        if trials.is_incomplete {
            return Err(self.unsure(failure, "there are too many grids and arguments to try", STATE_GRIDS));
        }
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
        self.limit = SAMPLE_STEPS.max(self.spent + SAMPLE_STEPS / 2);
        for earlier in suited {
            let mut launch = Launch { choice: counts.clone(), ..earlier.clone() };
            for (at, _) in self.inputs.within(self.roles.placement) {
                launch.choice[at] = earlier.choice[at];
            }
            self.consider(&mut trials, launch, 0)?;
        }
        let Some(first) = trials.failures.first().map(|failure| failure.launch.clone()) else { return Ok(()) };

        // The host may pass another total with other counts, or use another grid. This search need not be complete,
        // since the launch is one that the program is meant for.
        self.limit = self.spent + 3 * SAMPLE_STEPS / 2;
        let (choices, _) = self.placements(&first.choice, self.roles.one_sided, first.mesh, first.bounds());
        for choice in choices {
            self.consider(&mut trials, Launch { choice, ..first.clone() }, 0)?;
        }
        if let Some((launch, changes)) = trials.changed.pop_front() {
            self.consider(&mut trials, launch, changes)?;
        }
        if !trials.failures.is_empty() {
            self.explore(&mut trials, counts, 0)?;
        }
        let Some(failure) = trials.failures.iter().find(|failure| failure.launch == first) else { return Ok(()) };
        self.check_blame(failure)?;
        let note = "this grid suits the program for other arguments, and none that was tried does for these";
        Err(self.refuse(failure, note, Some(RULE_OUT)))
    }

    /// Fails if the launch that suits the program may be one that the search could not try.
    fn check_blame(&mut self, failure: &Failure) -> Result<(), End> {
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
        // Waiting for some of the senders is legal, and how many there are is the launch's choice.
        if failure.trace.has_quorum && failure.fault.finding.diagnostic.code == Code::DataRace {
            let reason = "a `wait_min` passes before it has heard from every sender";
            return Err(self.unsure(
                failure,
                reason,
                "wait for all the senders, or state the grids with a `#[requires]` on `launch`",
            ));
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
            let (choices, is_complete) = self.placements(counts, self.roles.placement, mesh, cores);
            if !is_complete && !std::mem::replace(&mut trials.is_incomplete, true) {
                self.limit = self.limit.min(self.spent + 3 * SAMPLE_STEPS / 2);
            }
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

        // Nothing in a program need name the grid that it takes, as with a tree of three levels.
        let last = self.limit.min(self.spent + SAMPLE_STEPS);
        for cores in self.all_grids().into_iter().filter(|_| !self.grid.uses_fabric) {
            if trials.failures.is_empty() || self.spent >= last {
                break;
            }
            let mesh = Mesh::ONE_CHIP;
            let choice = self.placements(counts, self.roles.placement, mesh, cores).0.swap_remove(0);
            self.consider(trials, Launch { mesh, cores: cores.iter().collect(), choice }, MAX_CHANGES)?;
        }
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
}
