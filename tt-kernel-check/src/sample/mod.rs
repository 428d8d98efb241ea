//! Level 3 on one core: runs its kernels against each other, for small values of the arguments.
//!
//! # The algorithm
//!
//! 1. `outline` cuts each kernel down to what it does with its buffers and barriers. `needs` finds the inputs of a
//!    launch that steer what is left, and `space` makes each of them a dimension with a few values to try.
//! 2. `layout` reports what is wrong whatever the arguments are. If something is, nothing is run.
//! 3. `order` lists samples, and `valid` changes one that breaks a `#[requires]` until it does not.
//! 4. `run` gives the kernels turns until none can go on, and `stall` says what is wrong if some have not ended.
//! 5. `false_alarm`, `symbols` and `traps` drop the faults that a real launch need not have.
//! 6. If none is left and the proof has gaps, `large` looks for a launch that falls into one.
//! 7. The first fault is shrunk to its smallest sample. `hint` looks for a `#[requires]` that parts the samples that fail
//!    from those that pass.
//!
//! # Invariants
//!
//! - Every finding has a [`Witness`], and a launch with those arguments fails. Semaphores never block in these runs,
//!   and a kernel that a run cannot follow is taken to do whatever the others wait for, so a launch can only fail
//!   more often.
//! - Finding nothing proves nothing. If something kept the runs from their end, `obstacle` says what.
//! - The budget counts instructions, never time, so a program gets the same verdict on every machine.

mod false_alarm;
mod filled;
mod hint;
mod large;
pub(crate) mod launches;
mod layout;
pub(crate) mod model;
pub(crate) mod needs;
mod obstacle;
mod order;
pub(crate) mod outline;
mod run;
pub(crate) mod space;
mod stall;
mod symbols;
mod traps;
mod valid;

use std::collections::HashSet;

use tt_kernel_ir::Code;
use tt_kernel_ir::scalar::Word;

use self::model::{BufferId, Fault, Model};
use self::needs::Need;
use self::run::Outcome;
use self::space::{DimensionId, Measure, Sample};
use self::valid::Valid;
use crate::Finding;
use crate::proof::Gaps;
use crate::verdict::Obstacle;
use crate::witness::Witness;

/// The budget of a program, in instructions of the machine. Macros run unoptimised, at every keystroke.
const PROGRAM_STEPS: u64 = 1_200_000;
/// That of a program which states its tensors. The rest goes to `launches`, which check the buffers too.
const SHARED_PROGRAM_STEPS: u64 = 500_000;
/// A kernel that stands alone has only itself to clash with.
const KERNEL_STEPS: u64 = 150_000;
/// Finding the smallest sample that fails has a budget of its own.
const SHRINK_STEPS: u64 = 400_000;
/// What a sample may cost, if the first was not dearer.
const SAMPLE_STEPS: u64 = 15_000;
/// What it costs to set up a kernel or a formula for one sample.
const SETUP_STEPS: u64 = 60;
/// A program that more numbers steer is not sampled, since the budget would reach few of them.
const MAX_DIMENSIONS: usize = 64;

/// The samples of one program.
pub(crate) struct Search<'a> {
    model: &'a Model<'a>,
    steps: u64,
    /// What one sample may cost, once the first has shown the scale.
    sample_steps: Option<u64>,
    first_valid: Option<Sample>,
    passed: Vec<Sample>,
    failed: Vec<Failure>,
    /// The first sample with no count of 0 in which arithmetic or an index has failed.
    first_trap: Option<(Fault, Sample)>,
    /// Whether a sample has outlasted its steps.
    has_unfinished: bool,
    /// The sets of buffers that fit in L1 together for some sample.
    fitting: HashSet<Vec<BufferId>>,
    /// The first thing that kept a sample from showing whether the buffers are right.
    obstacle: Option<Obstacle>,
    /// The first mistake that the program allows.
    allowed: Option<Code>,
}

/// One mistake with the samples that show it. The first is the plainest, and the fault is its own.
struct Failure {
    fault: Fault,
    samples: Vec<Sample>,
}

/// What came of a search that found no mistake.
pub(crate) enum Ending {
    Passed,
    Allowed(Code),
    Blocked(Obstacle),
}

impl<'a> Search<'a> {
    pub(crate) fn new(model: &'a Model<'a>, states_tensors: bool) -> Self {
        let program_steps = if states_tensors { SHARED_PROGRAM_STEPS } else { PROGRAM_STEPS };
        Self {
            model,
            steps: if model.program.wired_by_name { program_steps } else { KERNEL_STEPS },
            sample_steps: None,
            first_valid: None,
            passed: Vec::new(),
            failed: Vec::new(),
            first_trap: None,
            has_unfinished: false,
            fitting: HashSet::new(),
            obstacle: None,
            allowed: None,
        }
    }

    /// The mistakes that small samples show. Every function must have lowered without a refusal.
    pub(crate) fn small(&mut self) -> Vec<Finding> {
        let model = self.model;
        let fixed: Vec<_> = model.fixed_faults().into_iter().filter(|fault| !self.is_allowed(fault)).collect();
        let is_sampled = model.space.dimensions.len() <= MAX_DIMENSIONS;
        if !fixed.is_empty() {
            let samples = is_sampled.then(|| order::samples(&model.space.dimensions));
            let first = samples.into_iter().flatten().find_map(|sample| self.nearest_valid(sample, None));
            let witness = first.map(|valid| valid.witness).unwrap_or_default();
            return fixed
                .into_iter()
                .map(|fault| Finding { witness: Some(witness.clone()), ..fault.finding })
                .collect();
        } else if !is_sampled {
            let reason = format!("more than {MAX_DIMENSIONS} numbers decide the counts");
            self.obstacle = Some(model.untried(&reason, "work out the counts on the host, and pass those"));
            return Vec::new();
        }
        self.explore();
        let mistake = self.first_mistake().or_else(|| {
            let (fault, sample) = self.certain_trap()?;
            Some(self.explain(fault, &sample, &[], &[]).finding)
        });
        mistake.into_iter().collect()
    }

    /// A mistake that only large arguments show, in a program that is not proved.
    pub(crate) fn large(&mut self, gaps: &Gaps) -> Option<Finding> {
        let (fault, sample) = self.find_large(gaps).or_else(|| self.find_long())?;
        // The number just below the witness is the likeliest limit.
        let limits = sample.iter().filter(|value| **value > 2).map(|value| value - 1);
        let literals: Vec<_> = limits.chain(self.model.space.literals.iter().copied()).collect();
        let failed = self.like(gaps, &sample);
        Some(self.explain(fault, &sample, &failed, &literals).finding)
    }

    pub(crate) fn ending(self) -> Ending {
        match (self.allowed, self.obstacle) {
            (Some(code), _) => Ending::Allowed(code),
            (None, Some(obstacle)) => Ending::Blocked(obstacle),
            (None, None) if !self.passed.is_empty() => Ending::Passed,
            (None, None) if self.first_valid.is_none() => Ending::Blocked(self.model.untried(
                "no small arguments were found that meet the `#[requires]` and give every buffer a page",
                "check that the conditions can hold together, and write each as an attribute of its own",
            )),
            (None, None) => Ending::Blocked(self.model.untried(
                "with small arguments the kernels fail a check of their own, or run too long",
                "state in `#[requires]` what the kernels assert",
            )),
        }
    }

    fn is_allowed(&mut self, fault: &Fault) -> bool {
        let code = fault.finding.diagnostic.code;
        let is_allowed = self.model.is_allowed(fault);
        // Barriers and the size of L1 have no bearing on the buffers' protocol.
        if is_allowed
            && matches!(
                code,
                Code::WindowTooLarge
                    | Code::Starved
                    | Code::NeverFreed
                    | Code::WaitCycle
                    | Code::Unconsumed
                    | Code::SharedEnd
                    | Code::MissingEnd
                    | Code::CrossesEnd
            )
        {
            self.allowed.get_or_insert(code);
        }
        is_allowed
    }

    /// Whether some count is 0 or negative.
    fn has_zero(&self, sample: &[Word]) -> bool {
        self.model.space.dimensions.iter().zip(sample).any(|(dimension, value)| dimension.can_be_zero && *value <= 0)
    }

    /// Less is plainer. A mistake that needs no count of 0 is the one to show.
    fn rank(&self, sample: &[Word]) -> (bool, Word) {
        (self.has_zero(sample), sample.iter().map(|value| value.abs()).sum())
    }

    fn explore(&mut self) {
        let model = self.model;
        let dimensions = &model.space.dimensions;
        let choices = dimensions.iter().map(|dimension| {
            dimension.values.len() + usize::from(dimension.can_be_zero) + 2 * usize::from(dimension.ty.is_signed())
        });
        let all = choices.fold(1, usize::saturating_mul);
        let mut listed = HashSet::new();
        let mut tried = HashSet::new();
        for sample in order::samples(dimensions) {
            if self.steps == 0 || listed.len() == all {
                break;
            } else if !listed.insert(sample.clone()) {
                continue;
            }
            let Some(valid) = self.nearest_valid(sample, None).filter(|valid| tried.insert(valid.sample.clone()))
            else {
                continue;
            };
            self.first_valid.get_or_insert_with(|| valid.sample.clone());
            match self.try_sample(&valid) {
                Outcome::Passed => {
                    self.obstacle = self.obstacle.take().or_else(|| model.unknown_in(&valid.setup));
                    self.passed.push(valid.sample);
                }
                Outcome::Failed(fault) => self.note_failure(*fault, valid.sample),
                Outcome::Trapped(fault) if !self.has_zero(&valid.sample) => {
                    _ = self.first_trap.get_or_insert((*fault, valid.sample))
                }
                Outcome::Suspect(fault) if self.obstacle.is_none() => {
                    let fault = self.explain(*fault, &valid.sample, &[], &[]);
                    self.obstacle = Some(obstacle::perhaps(fault, "several loaded values"));
                }
                Outcome::Lost(kernel, loc) => _ = self.obstacle.get_or_insert_with(|| model.lost_at(kernel, loc)),
                Outcome::Inconclusive if self.obstacle.is_none() => self.obstacle = model.unknown_in(&valid.setup),
                Outcome::Unfinished => self.has_unfinished = true,
                Outcome::Suspect(_) | Outcome::Trapped(_) | Outcome::Inconclusive => {}
            }
        }
    }

    fn note_failure(&mut self, fault: Fault, sample: Sample) {
        // A good `#[requires]` takes more samples to find than a mistake does.
        if self.failed.is_empty() && fault.finding.diagnostic.code != Code::L1Budget {
            self.steps += PROGRAM_STEPS / 2;
        }
        let Some(at) = self.failed.iter().position(|known| known.fault.finding.is_like(&fault.finding)) else {
            return self.failed.push(Failure { fault, samples: vec![sample] });
        };
        if self.rank(&sample) < self.rank(&self.failed[at].samples[0]) {
            self.failed[at].fault = fault;
            self.failed[at].samples.insert(0, sample);
        } else {
            self.failed[at].samples.push(sample);
        }
    }

    /// The plainest mistake, with the smallest sample that shows it.
    fn first_mistake(&mut self) -> Option<Finding> {
        let model = self.model;
        let mut failures = std::mem::take(&mut self.failed);
        let usual: Vec<_> = self.passed.iter().filter(|sample| !self.has_zero(sample)).cloned().collect();
        failures.retain(|Failure { fault, samples }| {
            // Buffers that grow with an argument outgrow L1 for some value of it, which is for the launch to say.
            let holds_them = |fitting: &Vec<BufferId>| fault.buffers.iter().all(|buffer| fitting.contains(buffer));
            let is_outgrown = fault.finding.diagnostic.code == Code::L1Budget && self.fitting.iter().any(holds_them);
            !is_outgrown && !model.is_misplaced(fault, &samples[0], &usual)
        });
        failures.sort_by_key(|failure| self.rank(&failure.samples[0]));
        // A suggested requirement has to rule out every mistake, or it would only hide this one behind the next.
        let mut failed: Vec<_> = failures.iter().flat_map(|failure| failure.samples.clone()).collect();
        for Failure { fault, samples } in failures {
            let (fault, sample) = self.shrink(fault, samples[0].clone());
            failed.push(sample.clone());
            let assumed = self.prepare(sample.clone()).ok().and_then(|valid| valid.setup.assumed);
            let unknown = match assumed {
                Some(requirement) if !self.passed.is_empty() => {
                    Some(format!("`{}`, which the macro cannot evaluate", model.requirements[requirement].formula.text))
                }
                _ if self.fails_for_all_symbols(&fault, &[vec![sample.clone()], samples].concat()) => None,
                _ => Some("a value that the macro cannot see".to_owned()),
            };
            let fault = self.explain(fault, &sample, &failed, &model.space.literals);
            let Some(unknown) = unknown else { return Some(fault.finding) };
            self.obstacle.get_or_insert_with(|| obstacle::perhaps(fault, &unknown));
        }
        None
    }

    fn try_sample(&mut self, Valid { sample, witness, setup }: &Valid) -> Outcome {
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
                let outcome = run::run(model, witness, setup, None, &mut left);
                self.steps -= granted - left;
                self.sample_steps.get_or_insert(SAMPLE_STEPS.max(4 * (granted - left)));
                outcome
            }
        };
        let fault = match &outcome {
            Outcome::Failed(fault) | Outcome::Suspect(fault) | Outcome::Trapped(fault) => fault,
            _ => return outcome,
        };
        if self.is_allowed(fault) || model.is_off_launch(fault, sample, witness) {
            Outcome::Inconclusive
        } else {
            outcome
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
            // A count of 0 that does not matter would mislead.
            let is_zero = sample[at] <= 0 && dimension.measure == Measure::Count;
            let is_listed = |value: &Word| dimension.measure != Measure::Tag || dimension.values.contains(value);
            let lower = (dimension.values[0]..sample[at].min(41))
                .filter(is_listed)
                .chain(dimension.values.iter().copied().filter(|value| (41..sample[at]).contains(value)));
            let values: Vec<_> = if is_zero { vec![1] } else { lower.collect() };
            for value in values {
                if self.steps == 0 {
                    break;
                }
                let mut smaller = sample.clone();
                smaller[at] = value;
                if let Ok(valid) = self.prepare(smaller)
                    && let Outcome::Failed(again) = self.try_sample(&valid)
                    && again.finding.is_like(&fault.finding)
                {
                    fault = *again;
                    sample = valid.sample;
                    settled = 1;
                    break;
                }
            }
        }
        (fault, sample)
    }

    /// Adds the sample to the message, and to the help a requirement that rules out all of `failed`.
    fn explain(&self, mut fault: Fault, sample: &[Word], failed: &[Sample], literals: &[Word]) -> Fault {
        let space = &self.model.space;
        let mut needs = self.model.needs(&fault);
        fault.finding.witness = Some(space.witness(sample));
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
        let is_right_for_some = self.passed.iter().any(|sample| !self.has_zero(sample));
        if let Some(help) = &mut error.help
            && is_right_for_some
            && !failed.is_empty()
            && !is_barrier
        {
            *help += &match hint::requirement(space, &needs, literals, failed, &self.passed) {
                Some(condition) => format!("; or, if every launch has it, add `#[requires({condition})]`"),
                None => "; or, if no launch has these values, rule them out with `#[requires(..)]`".into(),
            };
        }
        fault
    }
}
