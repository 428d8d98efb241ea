//! What both searches share: trying one launch, the budget, and the words for what they found.

use tt_kernel_ir::ir::Loc;
use tt_kernel_ir::program::KernelId;
use tt_kernel_ir::scalar::Word;
use tt_kernel_ir::{Code, Cores};

use super::inputs::{InputKind, Inputs, Setting};
use super::launch::{Launch, Mesh};
use super::model::{GridModel, Lines};
use super::roles::Roles;
use super::run::{self, Ending, Fault, Trace};
use crate::sample::model::Invalid;
use crate::sample::space::Measure;
use crate::verdict::{Achieved, Obstacle};
use crate::{Finding, Witness};

/// What a program may cost once some launch has passed, in instructions of the machine.
pub(super) const SAMPLE_STEPS: u64 = 800_000;
/// What it may cost to find a launch that passes. Only a wrong program, or one for a large grid, comes near it.
pub(super) const SEARCH_STEPS: u64 = 4_000_000;
/// The most sets of counts that are tried, whether or not they meet the requirements.
pub(super) const MAX_ROUNDS: usize = 300;

/// What a constant that the compiler cannot see is taken to be, before a program is refused.
const SYMBOL_VALUES: [Word; 5] = [1, 2, 3, 4, 8];

pub(super) struct Search<'a> {
    pub(super) grid: &'a GridModel<'a>,
    pub(super) inputs: &'a Inputs<'a>,
    pub(super) roles: Roles,
    /// Where the program first has to do with other cores.
    contact: (KernelId, Loc),
    /// The steps spent so far, and the most that a run may bring them to.
    pub(super) spent: u64,
    pub(super) limit: u64,
    /// The lines that some launch has exercised and passed.
    pub(super) passed: Lines,
    /// The largest grid that has passed, and whether any launch has.
    largest: Option<(Mesh, Cores)>,
    /// Why a launch said nothing about the program, and whether that launch was trivial.
    unfit: Option<(Obstacle, bool)>,
    /// The code of a mistake that a launch has made, and that the program allows.
    allowed: Option<Code>,
    /// The one grid to search on, if it is known that the program is meant for it.
    pub(super) only_grid: Option<(Mesh, Cores)>,
}

/// A launch that fails.
pub(super) struct Failure {
    pub(super) launch: Launch,
    pub(super) fault: Fault,
    pub(super) trace: Trace,
    witness: Witness,
}

pub(super) enum Outcome {
    Passed(Trace),
    Failed(Box<Failure>),
    /// It breaks a requirement, or its kernels do not fit a core.
    Invalid(Invalid),
    /// It fails on one core by itself, which says more about the sample than about the program.
    Unfit(Trace),
    OutOfSteps,
}

/// How a search ends early.
pub(super) enum End {
    Refused(Box<Finding>),
    Blocked(Obstacle),
    /// A stated grid fails, but with one value on all cores for a per-core argument that describes it.
    Untied(Mesh, Cores),
}

impl From<Obstacle> for End {
    fn from(obstacle: Obstacle) -> Self {
        Self::Blocked(obstacle)
    }
}

impl<'a> Search<'a> {
    pub(super) fn new(grid: &'a GridModel<'a>, inputs: &'a Inputs<'a>, roles: Roles, contact: (KernelId, Loc)) -> Self {
        let passed = Lines::new();
        Self {
            grid,
            inputs,
            roles,
            contact,
            spent: 0,
            limit: SEARCH_STEPS,
            passed,
            largest: None,
            unfit: None,
            allowed: None,
            only_grid: None,
        }
    }

    pub(super) fn attempt(&mut self, launch: &Launch) -> Result<Outcome, End> {
        if self.spent >= self.limit {
            return Ok(Outcome::OutOfSteps);
        }
        let placed = match launch.place(self.grid, self.inputs, &mut self.spent) {
            Ok(placed) => placed,
            Err(invalid) => return Ok(Outcome::Invalid(invalid)),
        };
        let mut left = self.limit.saturating_sub(self.spent);
        let (ending, trace) = run::run(self.grid, &self.roles, launch, &placed, &mut left);
        self.spent = self.limit - left;
        Ok(match ending {
            Ending::Passed => {
                self.passed.extend(&trace.exercised);
                let size = |(mesh, cores): (Mesh, Cores)| (mesh.rows * mesh.columns, cores.len());
                let this = (launch.mesh, launch.bounds());
                self.largest = Some(self.largest.filter(|largest| size(*largest) >= size(this)).unwrap_or(this));
                self.allowed = self.allowed.or(trace.allowed);
                Outcome::Passed(trace)
            }
            Ending::Failed(fault) => {
                let witness = launch.witness(&placed, fault.core.index());
                Outcome::Failed(Box::new(Failure { launch: launch.clone(), fault: *fault, trace, witness }))
            }
            Ending::Unfit(obstacle) => {
                let is_trivial = self.is_trivial(launch);
                if self.unfit.as_ref().is_none_or(|(_, was_trivial)| *was_trivial && !is_trivial) {
                    self.unfit = Some((obstacle, is_trivial));
                }
                Outcome::Unfit(trace)
            }
            Ending::Lost(obstacle) => return Err(End::Blocked(obstacle)),
            Ending::OutOfSteps => Outcome::OutOfSteps,
        })
    }

    /// Whether a launch has one core, or describes its grid with a 0.
    pub(super) fn is_trivial(&self, launch: &Launch) -> bool {
        let mut counts = self
            .inputs
            .within(self.roles.placement)
            .filter(|(_, it)| matches!(it.kind, InputKind::Number(_, Measure::Count)));
        launch.cores.len() == 1 && launch.mesh == Mesh::ONE_CHIP
            || counts.any(|(at, _)| launch.choice[at] == Setting::Number(0))
    }

    pub(super) fn obstacle(&self, reason: impl Into<String>, help: &str) -> Obstacle {
        let (kernel, loc) = self.contact;
        Obstacle::new(self.grid.model.kernels[kernel].function, loc, reason, help)
    }

    /// A failure that the program may not be to blame for.
    pub(super) fn unsure(&self, failure: &Failure, reason: &str, help: &str) -> End {
        let Fault { kernel, loc, finding, .. } = &failure.fault;
        let error = &finding.diagnostic;
        let reason = format!("{reason}, and this line fails with {} {}", error.code, self.circumstances(failure));
        Obstacle::new(self.grid.model.kernels[*kernel].function, *loc, reason, help).into()
    }

    /// Fails unless a failure stays whatever the constants are that the compiler cannot see.
    pub(super) fn check_symbols(&mut self, failure: &Failure) -> Result<(), End> {
        let mut masks: Vec<_> = self.inputs.within(self.roles.symbols).map(|(at, _)| 1 << at).collect();
        masks.extend((masks.len() > 1).then_some(self.roles.symbols));
        self.limit = self.spent + SAMPLE_STEPS;
        let mut is_sure = !self.roles.sends_symbol;
        for (mask, value) in masks.into_iter().flat_map(|mask| SYMBOL_VALUES.map(|value| (mask, value))) {
            let mut launch = failure.launch.clone();
            for (at, input) in self.inputs.within(mask) {
                let is_flag = matches!(input.kind, InputKind::Number(_, Measure::Flag));
                launch.choice[at] = Setting::Number(if is_flag { value % 2 } else { value });
            }
            is_sure = is_sure && !matches!(self.attempt(&launch)?, Outcome::Passed(_) | Outcome::OutOfSteps);
        }
        if is_sure {
            return Ok(());
        }
        Err(self.unseen_constant(failure))
    }

    pub(super) fn unseen_constant(&self, failure: &Failure) -> End {
        let help = "move the constant into the program's module, or pass it as an argument";
        self.unsure(failure, "the compiler cannot see the value of a constant", help)
    }

    /// ``on a 2x1 grid when `rounds = 2` ``.
    fn circumstances(&self, Failure { launch, witness, .. }: &Failure) -> String {
        let values = self.inputs.show(self.roles.shown, &launch.choice, witness);
        if values.is_empty() { format!("on {launch}") } else { format!("on {launch} when `{values}`") }
    }

    /// The error for a failure. `note` says why the program is to blame, and `other_fix` what else may be done.
    pub(super) fn refuse(&self, failure: &Failure, note: &str, other_fix: Option<&str>) -> End {
        let mut finding = Finding { witness: Some(failure.witness.clone()), ..failure.fault.finding.clone() };
        let error = &mut finding.diagnostic;
        error.message += &format!(", {}", self.circumstances(failure));
        error.notes.push(note.into());
        let plain = self.inputs.within(self.roles.important & !self.roles.placement);
        let mut zeros = plain.filter(|(at, input)| {
            matches!(input.kind, InputKind::Number(_, Measure::Count))
                && failure.launch.choice[*at] == Setting::Number(0)
        });
        let zero = zeros.next().and_then(|(_, input)| self.inputs.label(input));
        let zero = zero.map(|label| format!("if every launch has it, add `#[requires({label} > 0)]`"));
        if let (Some(help), Some(fix)) = (&mut error.help, zero.as_deref().or(other_fix)) {
            *help += &format!("; or, {fix}");
        }
        End::Refused(Box::new(finding))
    }

    /// What a search that has found no mistake has achieved.
    pub(super) fn achieved(&self) -> Achieved {
        if let Some(code) = self.allowed {
            return Achieved::Allowed(code);
        }
        if let Some((mesh, cores)) = self.largest.filter(|_| !self.passed.is_empty() || self.unfit.is_none()) {
            let chips = if mesh == Mesh::ONE_CHIP {
                String::new()
            } else {
                format!(", on up to {} chips", mesh.chips().count())
            };
            return Achieved::Sampled(format!("on grids of up to {}x{} cores{chips}", cores.width(), cores.height()));
        }
        Achieved::Blocked(match self.unfit.clone() {
            _ if self.spent >= self.limit => self.obstacle(
                "no launch that was tried ends within the budget of the check",
                "take the counts as arguments, so that the check can try small ones",
            ),
            Some((unfit, _)) => unfit,
            None => self.obstacle(
                "no launch that was tried meets the requirements and fits a core",
                "write what an argument must be as an equation, such as `#[requires(width == launch.width())]`",
            ),
        })
    }
}
