//! Level 3: runs the kernels of one core against each other, for small values of the arguments.
//!
//! An error here has a [`Witness`]. Semaphores never block in these runs, and what the macro cannot see is taken to do
//! whatever the others wait for, so a launch can only fail more often.

mod excuse;
mod hint;
mod layout;
mod model;
mod needs;
mod order;
mod outline;
mod run;
mod space;
mod stall;

use std::collections::{HashMap, HashSet};

use tt_kernel_ir::Code;
use tt_kernel_ir::ir::{Fact, Function, ParamKind};
use tt_kernel_ir::program::{BufferDecl, Draft};
use tt_kernel_ir::scalar::Word;

use self::model::{Fault, Invalid, Model, Setup};
use self::needs::Need;
use self::run::Outcome;
use self::space::{Measure, Sample};
use crate::Finding;
use crate::witness::{self, Witness};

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

/// The facts about the parameters of `function` that are the same in every launch.
pub(crate) fn constant_facts(function: &Function, buffers: &[BufferDecl]) -> HashMap<(usize, Fact), Word> {
    let mut facts = HashMap::new();
    for (index, param) in function.params.iter().enumerate() {
        let (ParamKind::Tensor(.., page) | ParamKind::Buffer(_, page)) = param.kind else { continue };
        let decl = buffers.iter().find(|decl| decl.name == param.name);
        let width = witness::fixed_width(page).or_else(|| witness::constant(decl?.width.as_ref()?));
        facts.extend(width.map(|width| ((index, Fact::Width), width)));
        facts.extend(decl.and_then(|decl| witness::constant(&decl.depth)).map(|depth| ((index, Fact::Pages), depth)));
    }
    facts
}

/// Checks the kernels of a program together. Every function must have lowered without a refusal.
pub fn check_samples(program: &Draft) -> Vec<Finding> {
    let model = Model::new(program);
    let steps = if program.wired_by_name { PROGRAM_STEPS } else { KERNEL_STEPS };
    let mut search =
        Search { model: &model, steps, sample_steps: None, passed: Vec::new(), failed: Vec::new(), fits: false };
    let fixed: Vec<_> = model.fixed_faults().into_iter().filter(|fault| !model.is_allowed(fault)).collect();
    let found = if model.space.dimensions.len() > MAX_DIMENSIONS {
        fixed.into_iter().map(|fault| (fault, Witness::default())).collect()
    } else if fixed.is_empty() {
        search.explore().into_iter().collect()
    } else {
        let first = order::samples(&model.space.dimensions).find_map(|sample| search.admit(sample));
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
    /// The buffers fit in L1 for some sample.
    fits: bool,
}

impl Search<'_> {
    /// The first mistake, with the smallest sample that shows it.
    fn explore(&mut self) -> Option<(Fault, Witness)> {
        let (model, mut seen) = (self.model, HashSet::new());
        let all =
            model.space.dimensions.iter().fold(1_usize, |all, dimension| all.saturating_mul(dimension.values.len()));
        for sample in order::samples(&model.space.dimensions) {
            if self.steps == 0 || seen.len() == all {
                break;
            } else if !seen.insert(sample.clone()) {
                continue;
            }
            let Some((sample, witness, setup)) = self.admit(sample) else { continue };
            match self.judge(&sample, &witness, &setup) {
                Outcome::Passed => self.passed.push(sample),
                Outcome::Absurd => {}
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
            let is_outgrown = self.fits && fault.finding.diagnostic.code == Code::L1Budget;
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
        let (model, witness) = (self.model, self.model.space.witness(sample));
        let setup = model.setup(&witness);
        let parts = if setup.is_ok() { 3 * model.kernels.len() + model.buffers.len() } else { model.kernels.len() };
        self.steps = self
            .steps
            .saturating_sub(SETUP_STEPS * (parts + model.requires.len() + model.program.arguments.len() / 16) as u64);
        Ok((witness, setup?))
    }

    /// A sample that meets the requirements: this one, or one near it.
    ///
    /// Few samples meet `tiles == rows * columns` by chance, so a failed requirement is mended by changing one number.
    fn admit(&mut self, mut sample: Sample) -> Option<(Sample, Witness, Setup)> {
        for _ in 0..=self.model.requires.len() {
            match self.prepare(&sample) {
                _ if self.steps == 0 => return None,
                Ok((witness, setup)) => return Some((sample, witness, setup)),
                Err(Invalid::Requirement(index)) => sample = self.mend(&sample, index)?,
                Err(Invalid::Other) => return None,
            }
        }
        None
    }

    fn mend(&mut self, sample: &[Word], requirement: usize) -> Option<Sample> {
        let ((_, formula, needs), space) = (&self.model.requires[requirement], &self.model.space);
        let named: Vec<_> = (0..sample.len()).filter(|at| needs.contains(&space.dimensions[*at].need)).collect();
        for &at in &named {
            let others = || named.iter().filter(|other| **other != at).map(|other| sample[*other]);
            let product = others().filter(|value| *value > 0).fold(1, Word::saturating_mul);
            let scaled = space.literals.iter().take(4).map(|literal| product.saturating_mul(*literal));
            let dimension = &space.dimensions[at];
            let guesses = [product.saturating_mul(sample[at]), product, others().sum()].into_iter().chain(scaled);
            let limit = dimension.values[dimension.values.len() - 1].max(if dimension.measure == Measure::Count {
                127
            } else {
                0
            });
            for value in guesses.filter(|value| (dimension.values[0]..=limit).contains(value)) {
                let mut mended = sample.to_vec();
                mended[at] = value;
                self.steps = self.steps.saturating_sub(2 * SETUP_STEPS);
                if matches!(space.witness(&mended).evaluate(formula), Ok(Some(1))) {
                    return Some(mended);
                }
            }
        }
        None
    }

    fn judge(&mut self, sample: &[Word], witness: &Witness, setup: &Setup) -> Outcome {
        let model = self.model;
        let too_large = model.over_budget(&setup.sizes).filter(|fault| !model.is_allowed(fault));
        self.fits |= too_large.is_none();
        let outcome = match too_large.or_else(|| model.conflict(&setup.placed, Some(witness.core))) {
            Some(fault) => Outcome::Failed(Box::new(fault)),
            None if !setup.placed.contains(&Some(true)) => Outcome::Absurd,
            None => {
                let granted = self.sample_steps.unwrap_or(self.steps / 2).min(self.steps);
                let mut left = granted;
                let outcome = run::run(model, witness, setup, &mut left);
                self.steps -= granted - left;
                self.sample_steps.get_or_insert(SAMPLE_STEPS.max(4 * (granted - left)));
                if left == 0 && matches!(outcome, Outcome::Passed) { Outcome::Absurd } else { outcome }
            }
        };
        match &outcome {
            Outcome::Failed(fault) if model.is_allowed(fault) || model.is_off_launch(fault, sample, witness) => {
                Outcome::Absurd
            }
            _ => outcome,
        }
    }

    /// Lowers one number after another, for as long as the mistake stays.
    fn shrink(&mut self, mut fault: Fault, mut sample: Sample) -> (Fault, Sample) {
        self.steps = SHRINK_STEPS;
        let mut settled = 0;
        for (at, dimension) in self.model.space.dimensions.iter().enumerate().cycle() {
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
                    && let Outcome::Failed(again) = self.judge(&smaller, &witness, &setup)
                    && again.finding.is_like(&fault.finding)
                {
                    (fault, sample, settled) = (*again, smaller, 1);
                    break;
                }
            }
        }
        (fault, sample)
    }

    /// Adds the sample to the message, and a requirement to the help if other samples pass.
    fn explain(&self, mut fault: Fault, sample: &[Word], failed: &[Sample]) -> Fault {
        let (space, mut needs) = (&self.model.space, self.model.needs(&fault));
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
        // Narrowing the arguments is no way to mend a missing barrier.
        let is_barrier = matches!(error.code, Code::ReadInFlight | Code::SourceInFlight | Code::ExitInFlight);
        needs.remove(&Need::Here);
        if let (Some(help), false) = (&mut error.help, self.passed.is_empty() || is_barrier) {
            *help += &match hint::requirement(space, &needs, failed, &self.passed) {
                Some(condition) => format!("; or, if every launch has it, add `#[requires({condition})]`"),
                None => "; or, if no launch has these values, rule them out with `#[requires(..)]`".into(),
            };
        }
        fault
    }
}
