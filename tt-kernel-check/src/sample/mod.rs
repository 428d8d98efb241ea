//! Level 3: runs the kernels of one core against each other, for small values of the arguments.
//!
//! # The algorithm
//!
//! 1. `outline` cuts each kernel down to what it does with its buffers and barriers. `needs` finds the inputs of a
//!    launch that steer what is left, and `space` makes each of them a dimension with a few values to try.
//! 2. `layout` reports what is wrong whatever the arguments are. If something is, nothing is run.
//! 3. `order` lists samples, the smallest first. One that breaks a `#[requires]` is changed until it does not.
//! 4. `run` gives the kernels turns until none can go on, and `stall` says what is wrong if some have not ended.
//! 5. `false_alarm` drops the faults that a real launch need not have.
//! 6. The first fault that is left is shrunk to its smallest sample. `hint` looks for a `#[requires]` that parts the
//!    samples that fail from those that pass.
//!
//! # Invariants
//!
//! - Every finding has a [`Witness`], and a launch with those arguments fails. Semaphores never block in these runs,
//!   and a kernel that a run cannot follow is taken to do whatever the others wait for, so a launch can only fail
//!   more often.
//! - Finding nothing proves nothing. The launch checks the real arguments.
//! - The budget counts instructions, never time, so a program gets the same verdict on every machine.

mod false_alarm;
mod hint;
mod layout;
pub(crate) mod model;
pub(crate) mod needs;
mod order;
pub(crate) mod outline;
mod run;
pub(crate) mod space;
mod stall;

use std::collections::HashSet;

use tt_kernel_ir::Code;
use tt_kernel_ir::program::Draft;
use tt_kernel_ir::scalar::Word;

use self::model::{BufferId, Fault, Invalid, Model, Requirement, RequirementId, Setup};
use self::needs::Need;
use self::run::Outcome;
use self::space::{Dimension, DimensionId, Measure, Sample};
use crate::Finding;
use crate::witness::Witness;

/// The budget of a program, in instructions of the machine. Macros run unoptimised, at every keystroke.
const PROGRAM_STEPS: u64 = 1_200_000;
/// A kernel that stands alone has only itself to clash with.
const KERNEL_STEPS: u64 = 150_000;
/// Finding the smallest sample that fails has a budget of its own.
const SHRINK_STEPS: u64 = 400_000;
/// What a sample may cost, if the first was not dearer.
const SAMPLE_STEPS: u64 = 15_000;
/// What it costs to set up a kernel or a formula for one sample.
const SETUP_STEPS: u64 = 60;
/// A program that more numbers steer is left to the launch, since the budget would reach few of them.
const MAX_DIMENSIONS: usize = 64;
/// A count may be raised this far to meet a requirement. Every integer type holds it.
const LARGEST_GUESS: Word = 127;

/// Checks the kernels of a program together. Every function must have lowered without a refusal.
pub fn check_samples(program: &Draft) -> Vec<Finding> {
    let model = Model::new(program);
    let steps = if program.wired_by_name { PROGRAM_STEPS } else { KERNEL_STEPS };
    let mut search = Search {
        model: &model,
        steps,
        sample_steps: None,
        passed: Vec::new(),
        failed: Vec::new(),
        fitting: HashSet::new(),
    };
    let fixed: Vec<_> = model.fixed_faults().into_iter().filter(|fault| !model.is_allowed(fault)).collect();
    let found = if model.space.dimensions.len() > MAX_DIMENSIONS {
        fixed.into_iter().map(|fault| (fault, Witness::default())).collect()
    } else if fixed.is_empty() {
        search.explore().into_iter().collect()
    } else {
        let first = order::samples(&model.space.dimensions).find_map(|sample| search.nearest_valid(sample));
        let witness = first.map(|(_, witness, _)| witness).unwrap_or_default();
        fixed.into_iter().map(|fault| (fault, witness.clone())).collect::<Vec<_>>()
    };
    found.into_iter().map(|(fault, witness)| Finding { witness: Some(witness), ..fault.finding }).collect()
}

struct Search<'a> {
    model: &'a Model<'a>,
    steps: u64,
    /// What one sample may cost, once the first has shown the scale.
    sample_steps: Option<u64>,
    passed: Vec<Sample>,
    /// Each mistake as it was first seen, with the samples that show it.
    failed: Vec<(Fault, Vec<Sample>)>,
    /// The sets of buffers that fit in L1 together for some sample.
    fitting: HashSet<Vec<BufferId>>,
}

impl Search<'_> {
    /// The first mistake, with the smallest sample that shows it.
    fn explore(&mut self) -> Option<(Fault, Witness)> {
        let model = self.model;
        let mut seen = HashSet::new();
        let all =
            model.space.dimensions.iter().fold(1_usize, |all, dimension| all.saturating_mul(dimension.values.len()));
        for sample in order::samples(&model.space.dimensions) {
            if self.steps == 0 || seen.len() == all {
                break;
            } else if !seen.insert(sample.clone()) {
                continue;
            }
            let Some((sample, witness, setup)) = self.nearest_valid(sample) else { continue };
            match self.try_sample(&sample, &witness, &setup) {
                Outcome::Passed => self.passed.push(sample),
                Outcome::Inconclusive => {}
                Outcome::Failed(fault) => {
                    match self.failed.iter_mut().find(|(known, _)| known.finding.is_like(&fault.finding)) {
                        Some((_, samples)) => samples.push(sample),
                        None => self.failed.push((*fault, vec![sample])),
                    }
                }
            }
        }
        // Buffers that grow with an argument outgrow L1 for some value of it, which is for the launch to say.
        let stands = |(fault, samples): &(Fault, Vec<Sample>)| {
            let holds_them = |fitting: &Vec<BufferId>| fault.buffers.iter().all(|buffer| fitting.contains(buffer));
            let is_outgrown = fault.finding.diagnostic.code == Code::L1Budget && self.fitting.iter().any(holds_them);
            !is_outgrown && !model.is_disagreement(fault, &samples[0], &self.passed)
        };
        // A suggested requirement has to rule out every mistake, or it would only hide this one behind the next.
        let mut failed: Vec<_> =
            self.failed.iter().filter(|found| stands(found)).flat_map(|(_, samples)| samples.clone()).collect();
        let (fault, samples) = self.failed.swap_remove(self.failed.iter().position(stands)?);
        let (fault, sample) = self.shrink(fault, samples[0].clone());
        failed.push(sample.clone());
        Some((self.explain(fault, &sample, &failed), model.space.witness(&sample)))
    }

    fn prepare(&mut self, sample: &[Word]) -> Result<(Witness, Setup), Invalid> {
        let model = self.model;
        let witness = model.space.witness(sample);
        let setup = model.setup(&witness);
        let parts = if setup.is_ok() { 3 * model.kernels.len() + model.buffers.len() } else { model.kernels.len() };
        let parts = parts + model.requirements.len() + model.program.arguments.len() / 16;
        self.steps = self.steps.saturating_sub(SETUP_STEPS * parts as u64);
        Ok((witness, setup?))
    }

    /// A sample that meets the requirements: this one, or one near it.
    ///
    /// Few samples meet `tiles == rows * columns` by chance, so one number is changed for each broken requirement.
    fn nearest_valid(&mut self, mut sample: Sample) -> Option<(Sample, Witness, Setup)> {
        for _ in 0..=self.model.requirements.len() {
            match self.prepare(&sample) {
                _ if self.steps == 0 => return None,
                Ok((witness, setup)) => return Some((sample, witness, setup)),
                Err(Invalid::Requirement(broken)) => sample = self.satisfy(&sample, broken)?,
                Err(Invalid::Other) => return None,
            }
        }
        None
    }

    /// Changes one number of `sample` so that it meets a requirement.
    fn satisfy(&mut self, sample: &[Word], requirement: RequirementId) -> Option<Sample> {
        let Requirement { formula, needs, .. } = &self.model.requirements[requirement];
        let space = &self.model.space;
        let named: Vec<_> = DimensionId::all(sample).filter(|at| needs.contains(&space.dimensions[*at].need)).collect();
        for &at in &named {
            let others = || named.iter().filter(|other| **other != at).map(|other| sample[*other]);
            let product = others().filter(|value| *value > 0).fold(1, Word::saturating_mul);
            let scaled = space.literals.iter().take(4).map(|literal| product.saturating_mul(*literal));
            let guesses = [product.saturating_mul(sample[at]), product, others().sum()].into_iter().chain(scaled);
            let Dimension { values, measure, .. } = &space.dimensions[at];
            let greatest = values[values.len() - 1];
            let limit = if *measure == Measure::Count { greatest.max(LARGEST_GUESS) } else { greatest };
            for value in guesses.filter(|value| (values[0]..=limit).contains(value)) {
                let mut changed = sample.to_vec();
                changed[at] = value;
                self.steps = self.steps.saturating_sub(2 * SETUP_STEPS);
                if matches!(space.witness(&changed).evaluate(formula), Ok(Some(1))) {
                    return Some(changed);
                }
            }
        }
        None
    }

    fn try_sample(&mut self, sample: &[Word], witness: &Witness, setup: &Setup) -> Outcome {
        let model = self.model;
        let too_large = model.over_budget(setup).filter(|fault| !model.is_allowed(fault));
        if too_large.is_none() {
            self.fitting.insert(model.buffers_on_core(setup));
        }
        let outcome = match too_large.or_else(|| model.conflict(setup, Some(witness.core))) {
            Some(fault) => Outcome::Failed(Box::new(fault)),
            None if !setup.placed.contains(&Some(true)) => Outcome::Inconclusive,
            None => {
                let granted = self.sample_steps.unwrap_or(self.steps / 2).min(self.steps);
                let mut left = granted;
                let outcome = run::run(model, witness, setup, &mut left);
                self.steps -= granted - left;
                self.sample_steps.get_or_insert(SAMPLE_STEPS.max(4 * (granted - left)));
                if left == 0 && matches!(outcome, Outcome::Passed) { Outcome::Inconclusive } else { outcome }
            }
        };
        match &outcome {
            Outcome::Failed(fault) if model.is_allowed(fault) || model.is_off_launch(fault, sample, witness) => {
                Outcome::Inconclusive
            }
            _ => outcome,
        }
    }

    /// Lowers one number after another, for as long as the mistake stays.
    fn shrink(&mut self, mut fault: Fault, mut sample: Sample) -> (Fault, Sample) {
        self.steps = SHRINK_STEPS;
        let mut settled = 0;
        for (at, dimension) in DimensionId::enumerate(&self.model.space.dimensions).cycle() {
            if settled == sample.len() {
                break;
            }
            settled += 1;
            for value in
                (dimension.values[0]..sample[at]).filter(|value| *value <= 40 || dimension.values.contains(value))
            {
                if self.steps == 0 {
                    break;
                }
                let mut smaller = sample.clone();
                smaller[at] = value;
                if let Ok((witness, setup)) = self.prepare(&smaller)
                    && let Outcome::Failed(again) = self.try_sample(&smaller, &witness, &setup)
                    && again.finding.is_like(&fault.finding)
                {
                    fault = *again;
                    sample = smaller;
                    settled = 1;
                    break;
                }
            }
        }
        (fault, sample)
    }

    /// Adds the sample to the message, and a requirement to the help if other samples pass.
    fn explain(&self, mut fault: Fault, sample: &[Word], failed: &[Sample]) -> Fault {
        let space = &self.model.space;
        let mut needs = self.model.needs(&fault);
        let error = &mut fault.finding.diagnostic;
        let is_placement = matches!(error.code, Code::SharedEnd | Code::SharedProcessor);
        if is_placement {
            needs
                .retain(|need| fault.kernels.iter().any(|kernel| self.model.kernels[*kernel].placed_by.contains(need)));
        } else if needs.contains(&Need::Here) && error.code != Code::MissingEnd {
            error.message += &format!(" on core {}", space.witness(sample).core);
        }
        let values = space.show(sample, &needs);
        match error.code {
            _ if values.is_empty() => return fault,
            Code::WindowTooLarge | Code::L1Budget => error.message.insert_str(0, &format!("when `{values}`, ")),
            _ => error.message += &format!(" when `{values}`"),
        }
        // Narrowing the arguments is no fix for a missing barrier.
        let is_barrier = matches!(error.code, Code::ReadInFlight | Code::SourceInFlight | Code::ExitInFlight);
        needs.remove(&Need::Here);
        if let Some(help) = &mut error.help
            && !self.passed.is_empty()
            && !is_barrier
        {
            *help += &match hint::requirement(space, &needs, failed, &self.passed) {
                Some(condition) => format!("; or, if every launch has it, add `#[requires({condition})]`"),
                None => "; or, if no launch has these values, rule them out with `#[requires(..)]`".into(),
            };
        }
        fault
    }
}
