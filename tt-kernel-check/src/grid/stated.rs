//! The search for a program that states its grids: every launch that meets the requirements must pass.

use std::collections::HashSet;

use fastrand::Rng;
use tt_kernel_ir::Cores;

use super::inputs::Setting;
use super::launch::{Launch, Mesh};
use super::search::{End, Failure, MAX_ROUNDS, Outcome, SAMPLE_STEPS, Search};

/// The round whose counts each grid is tried with first. With 2, a missing reset shows.
const FIRST_ROUND: usize = 1;
/// Finding the smallest counts that fail has a budget of its own.
const SHRINK_STEPS: u64 = 300_000;

impl Search<'_> {
    pub(super) fn check_stated(&mut self) -> Result<(), End> {
        let mut all = self.grids(&[]);
        let mut valid = self.try_each(&all)?;
        if valid.is_empty() {
            let shifted = self.shifted_grids();
            valid = self.try_each(&shifted)?;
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

    /// Tries each grid once, and returns those that meet the requirements.
    fn try_each(&mut self, grids: &[(Mesh, Cores)]) -> Result<Vec<(Mesh, Cores)>, End> {
        let mut seen = HashSet::new();
        let mut valid = Vec::new();
        for grid in grids {
            if self.spent > SAMPLE_STEPS / 2 && !self.passed.is_empty() {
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
        let failure = match self.attempt(&launch)? {
            Outcome::Failed(failure) => self.shrink(*failure)?,
            Outcome::Invalid(_) => return Ok(false),
            Outcome::Passed(_) | Outcome::Unfit(_) | Outcome::OutOfSteps => return Ok(true),
        };
        self.check_symbols(&failure)?;
        let fix = "if no launch is like this, rule it out with `#[requires(..)]`";
        Err(self.refuse(&failure, "this launch meets every `#[requires]` of the program", Some(fix)))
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
