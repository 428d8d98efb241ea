//! The search for a program that states its grids: every launch that meets the requirements must pass.

use std::collections::HashSet;

use fastrand::Rng;
use tt_kernel_ir::Cores;

use super::inputs::{InputKind, Setting};
use super::launch::{Launch, Mesh};
use super::roles::Roles;
use super::search::{End, Failure, MAX_ROUNDS, Outcome, SAMPLE_STEPS, SEARCH_STEPS, Search};
use crate::sample::model::Invalid;
use crate::sample::space::Measure;

/// The round whose counts each grid is tried with first. With 2, a missing reset shows.
const FIRST_ROUND: usize = 1;
/// Finding the smallest counts that fail has a budget of its own.
const SHRINK_STEPS: u64 = 300_000;
/// What the grids beyond the small ones may cost, once one of those has passed.
const LARGER_STEPS: u64 = 350_000;
/// The most values that are tried on one grid to meet a requirement such as `launch.width() == 1 << levels`.
const MAX_GUESSES: usize = 16;

impl Search<'_> {
    pub(super) fn check_stated(&mut self) -> Result<(), End> {
        let mut all = self.grids(&[]);
        let mut valid = self.try_each(&all, SAMPLE_STEPS / 2)?;
        let mut larger = self.larger_grids();
        larger.retain(|grid| !all.contains(grid));
        if !self.passed.is_empty() {
            self.limit = self.spent + LARGER_STEPS;
        } else {
            self.limit = self.limit.min(self.spent + SEARCH_STEPS / 2);
        }
        let valid_larger = self.try_each(&larger, self.spent + LARGER_STEPS)?;
        self.limit = SEARCH_STEPS.max(self.spent + SAMPLE_STEPS / 4);
        if valid.is_empty() {
            valid = valid_larger;
        }
        if valid.is_empty() {
            let shifted = self.shifted_grids();
            valid = self.try_each(&shifted, self.spent + SAMPLE_STEPS / 2)?;
            all.extend(shifted);
        }
        let mut seen = HashSet::new();
        let mut random = Rng::with_seed(0);
        for round in (0..MAX_ROUNDS).filter(|round| *round != FIRST_ROUND) {
            if !self.passed.is_empty() {
                self.limit = self.limit.min(SAMPLE_STEPS.max(self.spent + SAMPLE_STEPS / 4));
            }
            // Other counts may let other grids meet the requirements.
            let choices = if valid.is_empty() || random.u8(..8) == 0 { &all } else { &valid };
            // The earlier of two, since small grids cost less.
            let grid = choices[random.usize(..choices.len()).min(random.usize(..choices.len()))];
            if self.try_round(&mut seen, round, grid)? && !valid.contains(&grid) {
                valid.push(grid);
            }
        }
        Ok(())
    }

    /// Tries each grid once, and returns those that meet the requirements. If a launch has passed, it stops at `until`.
    fn try_each(&mut self, grids: &[(Mesh, Cores)], until: u64) -> Result<Vec<(Mesh, Cores)>, End> {
        let mut seen = HashSet::new();
        let mut valid = Vec::new();
        for grid in grids {
            if self.spent > until && !self.passed.is_empty() {
                break;
            } else if self.try_round(&mut seen, FIRST_ROUND, *grid)? {
                valid.push(*grid);
            }
        }
        Ok(valid)
    }

    /// Returns whether the launch is new, and meets the requirements.
    fn try_round(
        &mut self,
        seen: &mut HashSet<Launch>,
        round: usize,
        (mesh, cores): (Mesh, Cores),
    ) -> Result<bool, End> {
        if self.spent >= self.limit {
            return Ok(false);
        }
        let choice = self.inputs.counts(round, self.roles.important, cores);
        let launch = Launch { mesh, cores: cores.iter().collect(), choice };
        if !seen.insert(launch.clone()) {
            return Ok(false);
        }
        let mut outcome = self.attempt(&launch)?;
        if let (Outcome::Invalid(Invalid::Requirement(broken)), FIRST_ROUND) = (&outcome, round) {
            let program = self.grid.model.program;
            let is_about_grid = program.names_launch(self.grid.model.requirements[*broken].formula);
            let counts = self.inputs.mask(|input| matches!(input.kind, InputKind::Number(_, Measure::Count)));
            let free = self.roles.requirements[*broken] & counts & !self.roles.tied;
            if is_about_grid && free != 0 {
                for choice in self.placements(&launch.choice, free, mesh, cores).0.into_iter().take(MAX_GUESSES) {
                    outcome = self.attempt(&Launch { choice, ..launch.clone() })?;
                    if !matches!(outcome, Outcome::Invalid(_)) {
                        break;
                    }
                }
            }
        }
        match outcome {
            Outcome::Failed(failure) => {
                let failure = self.shrink(*failure)?;
                Err(self.blame(&failure))
            }
            Outcome::Invalid(_) => Ok(false),
            Outcome::Passed(_) | Outcome::Unfit(_) | Outcome::OutOfSteps => Ok(true),
        }
    }

    /// How the search ends after a failure.
    fn blame(&mut self, failure: &Failure) -> End {
        let unstated = Roles::new(self.grid, self.inputs, false);
        if unstated.untied & unstated.placement != 0 {
            return End::Untied(failure.launch.mesh, failure.launch.bounds());
        } else if let Err(end) = self.check_symbols(failure) {
            return end;
        }
        let mut note = String::from("this launch meets every `#[requires]` of the program");
        if let Some((_, input)) = self.inputs.within(unstated.untied).next() {
            note += &format!(", and gives every core the same `{}`", input.owner);
        }
        self.refuse(failure, &note, Some("if no launch is like this, rule it out with `#[requires(..)]`"))
    }

    /// Lowers each number, for as long as the mistake stays.
    fn shrink(&mut self, mut failure: Failure) -> Result<Failure, End> {
        self.limit = self.spent + SHRINK_STEPS;
        for at in 0..failure.launch.choice.len() {
            let Setting::Number(number) = failure.launch.choice[at] else { continue };
            for smaller in 1..number.min(5) {
                let mut launch = failure.launch.clone();
                launch.choice[at] = Setting::Number(smaller);
                if let Outcome::Failed(again) = self.attempt(&launch)?
                    && again.fault.finding.is_like(&failure.fault.finding)
                {
                    failure = *again;
                    break;
                }
            }
        }
        Ok(failure)
    }
}
