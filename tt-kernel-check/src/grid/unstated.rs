//! The search for a program that does not state its grids: for each set of plain counts, some launch must suit it.

use std::collections::HashSet;

use tt_kernel_ir::scalar::Word;
use tt_kernel_ir::{Code, Cores};

use super::depends::{AXES, HERE};
use super::grids::SMALL_CORES;
use super::inputs::{Choice, InputKind, Setting};
use super::launch::{Launch, Mesh};
use super::run::Trace;
use super::search::{End, Failure, MAX_ROUNDS, Outcome, SAMPLE_STEPS, SEARCH_STEPS, Search};
use super::trials::{Trials, likeliest};
use crate::sample::model::Invalid;

/// How often a launch is changed to get round its failure, and the result again.
const MAX_CHANGES: u8 = 2;
/// If the launches that might suit some counts were unfit, this many sets of counts are tried.
const MAX_UNSUITED: usize = 4;
const RULE_OUT: &str = "if no launch has these values, rule them out with `#[requires(..)]`";
const STATE_GRIDS: &str = "state the grids and tie the arguments to them, as in `#[requires(width == launch.width())]`";

/// What a constant that describes the grid, and that the compiler cannot see, is taken to be.
const SYMBOL_SIDES: [Word; 3] = [2, 3, 4];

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
                self.check_ordinary(&trials)?;
                suited = trials.passing;
                if !suited.is_empty() {
                    until = SAMPLE_STEPS.max(self.spent + SAMPLE_STEPS / 2);
                    for (counts, _) in std::mem::take(&mut unsuited) {
                        self.retry(&suited, &counts)?;
                    }
                }
                continue;
            }
            let is_settled = trials.is_incomplete || !trials.has_unfit && self.roles.symbols == 0;
            unsuited.push((counts, trials));
            if is_settled || unsuited.len() == MAX_UNSUITED {
                break;
            }
        }
        let Some((_, trials)) = unsuited.first() else { return self.check_other_symbols(&suited) };
        let failure = likeliest(&trials.failures).expect("counts are unsuited only if a launch failed");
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

    /// Fails if the only launches that pass are unlikely to be what the program is meant for.
    fn check_ordinary(&mut self, trials: &Trials) -> Result<(), End> {
        let Some(failure) = likeliest(&trials.half_excused) else { return Ok(()) };
        self.check_untied(failure)?;
        let odd = trials.odd.as_ref().expect("only an odd launch half excuses a failure");
        let place = if odd.has_holes() { format!("on {odd}") } else { "where no core reaches another".into() };
        Err(self.unsure(failure, &format!("the program passes only {place}"), STATE_GRIDS))
    }

    /// Whether a launch that passes is unlikely to be what the program is meant for.
    fn is_odd(&self, launch: &Launch, trace: &Trace) -> bool {
        let numbers = self.inputs.mask(|input| matches!(input.kind, InputKind::Number(..)));
        let has_size = self.roles.placement & self.roles.geometry & numbers != 0;
        let axes = self.roles.geometry & HERE;
        if !trace.has_contact {
            // A program that never asks where it runs may well be for one core.
            return has_size || self.roles.tests_position || self.roles.untied & self.roles.geometry != 0;
        }
        // A program can name scattered cores one by one, but not by a size, or by one coordinate.
        let bounds = launch.bounds();
        launch.has_holes() && bounds.width() > 1 && bounds.height() > 1 && (has_size || AXES.contains(&axes))
    }

    /// The search has chosen the constants that describe the grid to suit it, but the host cannot. Fails unless some
    /// launch suits each of a few values.
    fn check_other_symbols(&mut self, suited: &[Launch]) -> Result<(), End> {
        let Some(first) = suited.first() else { return Ok(()) };
        let placement = self.roles.placement;
        let one_sided = self.roles.one_sided;
        let inputs = self.inputs;
        for (at, _) in inputs.within(self.roles.symbols & placement) {
            self.roles.placement = placement & !(1 << at);
            self.roles.one_sided = one_sided & !(1 << at);
            for value in self.roles.inverses[at].values(&SYMBOL_SIDES).into_iter().take(SYMBOL_SIDES.len()) {
                let mut counts = first.choice.clone();
                counts[at] = Setting::Number(value);
                let mut trials = Trials::default();
                self.limit = self.spent + SAMPLE_STEPS;
                self.explore(&mut trials, &counts, 0)?;
                if let Some(failure) = likeliest(&trials.failures).filter(|_| !trials.has_unfit) {
                    return Err(self.unseen_constant(failure));
                }
            }
        }
        Ok(())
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
        let Some(first) =
            trials.failures.iter().chain(&trials.half_excused).next().map(|failure| failure.launch.clone())
        else {
            return Ok(());
        };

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
        if !trials.is_suited() {
            self.explore(&mut trials, counts, 0)?;
        }
        let Some(failure) = trials.failures.iter().find(|failure| failure.launch == first) else {
            trials.half_excused.retain(|failure| failure.launch == first);
            return self.check_ordinary(&trials);
        };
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
        self.check_untied(failure)?;
        if let Some((_, input)) =
            self.inputs.within(self.roles.placement).find(|(at, _)| self.roles.inverses[*at].is_partial)
        {
            let reason = format!("the compiler cannot work out which `{}` describes a grid", input.owner);
            return Err(self.unsure(failure, &reason, STATE_GRIDS));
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

    fn check_untied(&self, failure: &Failure) -> Result<(), End> {
        if let Some((_, input)) = self.inputs.within(self.roles.untied).next() {
            let reason = format!("nothing says how `{}` differs from core to core", input.owner);
            let help = "work it out from `noc.here()`, or say what it is with `core` in a `#[requires]`";
            return Err(self.unsure(failure, &reason, help));
        }
        Ok(())
    }

    /// Tries grids and placements until every failure is excused. For `spare_steps`, it also looks for
    /// launches that exercise every line.
    fn explore(&mut self, trials: &mut Trials, counts: &Choice, spare_steps: u64) -> Result<(), End> {
        let until = self.spent + spare_steps;
        let is_done = |search: &Self, trials: &Trials| {
            // An assertion may rule out all the small grids.
            let until = if trials.has_unfit && trials.passed.is_empty() { until + 3 * spare_steps } else { until };
            let wants_more = search.spent < until && trials.passed.len() < search.grid.lines.len();
            trials.is_invalid || search.spent >= search.limit || trials.is_suited() && !wants_more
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
        let is_open = !self.grid.uses_fabric && self.only_grid.is_none();
        for cores in self.all_grids().into_iter().filter(|_| is_open) {
            if trials.is_suited() || self.spent >= last {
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
            Outcome::Passed(trace) => {
                let is_odd = self.is_odd(&launch, &trace);
                trials.add_pass(launch, trace.exercised, is_odd);
                return Ok(());
            }
            Outcome::Failed(failure) => {
                let others = self.changes(&launch, &failure.trace);
                trials.add_failure(*failure);
                others
            }
            Outcome::Unfit(trace) => {
                trials.has_unfit |= !self.is_trivial(&launch);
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
        if changes < MAX_CHANGES && self.only_grid.is_none() {
            trials.changed.extend(others.into_iter().map(|other| (other, changes + 1)));
        }
        Ok(())
    }
}
