//! The check of a program that states its tensors: small launches, each of which must pass.
//!
//! # The algorithm
//!
//! 1. `draw` picks a grid, one of its cores, the arguments and the shapes of the tensors. `repair` changes them until they
//!    meet the requirements, and `shares` gives the core a share of the work, or all of it.
//! 2. The kernels of that core run as in any sample, but with their addresses and their tile math. `contents` follows
//!    what each page holds.
//! 3. Any failure is a mistake, since the program has said that its requirements are complete.
//! 4. The next launch is larger if this one was cheap, and smaller if it outlasted its steps.
//!
//! # Invariants
//!
//! - Every finding has a witness, and that launch fails for some data.
//! - The budget counts steps, never time.

pub(super) mod contents;
mod draw;
mod inputs;
mod launch;
mod repair;
mod shares;
mod tensor;
mod unseen;

use tt_kernel_ir::Code;
use tt_kernel_ir::ir::{Access, Function, Loc, ParamKind};
use tt_kernel_ir::program::{Argument, Draft};

use self::contents::{Contents, Wiring};
use self::draw::MAX_REACH;
use self::inputs::{Inputs, Valid, WHOLE_ODDS};
use self::launch::Launch;
use self::unseen::Unseen;
use super::model::{Fault, Model};
use super::outline::Scope;
use super::run::{Outcome, run};
use crate::Finding;
use crate::verdict::{Achieved, Obstacle};

/// The budget of a program, in instructions of the machine.
const PROGRAM_STEPS: u64 = 1_200_000;
/// What one launch may cost, and what it must cost less than for the next to be larger.
const LAUNCH_STEPS: u64 = PROGRAM_STEPS / 8;
const CHEAP_STEPS: u64 = PROGRAM_STEPS / 60;
/// A small program has shown all that it will long before its budget is spent.
const MAX_LAUNCHES: u32 = 200;

/// How far the launches have got.
#[derive(Default)]
struct Tally {
    passed: u32,
    /// Whether one of those had to write every output in full.
    has_whole: bool,
    has_unfinished: bool,
    allowed: Option<Code>,
    obstacle: Option<Obstacle>,
}

/// Returns the first mistake, or else how far the check got. The other checks must have found nothing.
pub(crate) fn check_launches(program: &Draft, const_generics: &[String]) -> Result<Achieved, Box<Finding>> {
    let model = Model::with_scope(program, &Scope::Contents);
    if model.kernels.is_empty() {
        return Ok(Achieved::NothingToCheck);
    }
    let wiring = Wiring::new(&model);
    let unseen = Unseen::new(&model, const_generics);
    let mut inputs = Inputs::new(&model);
    let mut steps = PROGRAM_STEPS;
    let mut tally = Tally::default();
    while steps > 0 && tally.passed < MAX_LAUNCHES {
        let valid = match inputs.next() {
            Ok(valid) => valid,
            Err((finding, launch)) if unseen.is_empty() => return Err(explain(program, *finding, &launch)),
            Err((finding, _)) => {
                tally.obstacle.get_or_insert_with(|| unseen.obstacle(*finding));
                None
            }
        };
        steps = steps.saturating_sub(std::mem::take(&mut inputs.steps).max(1));
        let Some(valid) = valid.filter(|it| model.fits_core(&it.setup)) else {
            // Counts of 1 alone may meet no requirement.
            inputs.draw.reach = inputs.draw.reach.max(1);
            continue;
        };
        if let Some(unknown) = model.unknown_placement(&valid.setup) {
            return Ok(Achieved::Blocked(unknown));
        }
        let before = steps;
        let ending = try_launch(&model, &wiring, &valid, &mut steps);
        let reach = &mut inputs.draw.reach;
        *reach = match before - steps {
            ..CHEAP_STEPS => MAX_REACH.min(*reach + 1),
            spent if spent > LAUNCH_STEPS / 2 => reach.saturating_sub(1).max(1),
            _ => (*reach).max(1),
        };
        match ending {
            Ending::Passed => {
                tally.passed += 1;
                tally.has_whole |= valid.is_whole;
                if valid.is_whole {
                    inputs.whole_odds = WHOLE_ODDS;
                }
            }
            Ending::Failed(fault) if model.is_allowed(&fault) => tally.allowed = Some(fault.finding.diagnostic.code),
            Ending::Failed(fault) if inputs.suits_all_cores(&valid.launch) => {
                let fails = |blind| matches!(try_launch(&model, &wiring, &blind, &mut steps), Ending::Failed(_));
                if unseen.is_empty() || unseen.hidden_in(&model, &valid).is_some_and(fails) {
                    return Err(explain(program, fault.finding, &valid.launch));
                }
                tally.obstacle.get_or_insert_with(|| unseen.obstacle(fault.finding));
            }
            Ending::Blocked(obstacle) => _ = tally.obstacle.get_or_insert(obstacle),
            Ending::Unfinished => {
                tally.has_unfinished = true;
                if valid.is_whole && !tally.has_whole {
                    // The tensors may be too large for anything but parts.
                    inputs.whole_odds = 1;
                }
            }
            Ending::Failed(_) | Ending::Inconclusive => {}
        }
    }
    Ok(tally.achieved(&model))
}

enum Ending {
    Passed,
    Failed(Box<Fault>),
    Blocked(Obstacle),
    Unfinished,
    Inconclusive,
}

fn try_launch(model: &Model<'_>, wiring: &Wiring, valid: &Valid, steps: &mut u64) -> Ending {
    let mut contents = Contents::new(wiring, &valid.launch, &valid.setup);
    let granted = LAUNCH_STEPS.min(*steps);
    let mut left = granted;
    let outcome = run(model, &valid.launch.witness, &valid.setup, Some(&mut contents), &mut left);
    *steps -= granted - left;
    let mut fault = match outcome {
        Outcome::Passed => match (contents.check_end(model, valid.is_whole), contents.unfollowed) {
            (Some(fault), _) => fault.into(),
            (None, Some((kernel, loc))) => return Ending::Blocked(unfollowed(model.kernels[kernel].function, loc)),
            (None, None) => return Ending::Passed,
        },
        Outcome::Failed(fault) | Outcome::Trapped(fault) => fault,
        Outcome::Lost(kernel, loc) => return Ending::Blocked(model.lost_at(kernel, loc)),
        Outcome::Unfinished => return Ending::Unfinished,
        Outcome::Suspect(_) | Outcome::Inconclusive => return Ending::Inconclusive,
    };
    if let Some(((kernel, loc), value)) = contents.topped {
        let place = model.kernels[kernel].function.location(loc);
        fault.finding.diagnostic.notes.push(format!("the value loaded at {place} is {value}, the last of its range"));
    }
    Ending::Failed(fault)
}

impl Tally {
    fn achieved(self, model: &Model<'_>) -> Achieved {
        let is_output = |argument: &Argument| matches!(argument.kind, ParamKind::Tensor(Access::Output, ..));
        match (self.allowed, self.obstacle) {
            (Some(code), _) => Achieved::Allowed(code),
            (None, Some(obstacle)) => Achieved::Blocked(obstacle),
            _ if self.passed == 0 && self.has_unfinished => Achieved::Blocked(model.untried(
                "the smallest launches that meet the conditions run too long for the compiler",
                "let the conditions admit smaller tensors and counts too",
            )),
            _ if self.passed == 0 => Achieved::Blocked(model.untried(
                "no small launch was found that meets the conditions",
                "see that they can all hold for tensors of a few tiles, and that each has an argument or a tensor's size \
                 alone on one side",
            )),
            _ if self.has_whole || !model.program.arguments.iter().any(is_output) => {
                Achieved::Sampled("in small launches".into())
            }
            _ => Achieved::Sampled("in small launches, but none gave one core all the work of an output".into()),
        }
    }
}

fn unfollowed(function: &Function, loc: Loc) -> Obstacle {
    let reason =
        format!("what `{}` writes here depends on loaded data, or on code that the macro cannot see", function.name);
    Obstacle::new(function, loc, reason, "pass what decides it as an argument")
}

fn explain(program: &Draft, mut finding: Finding, launch: &Launch) -> Box<Finding> {
    let error = &mut finding.diagnostic;
    error.notes.push(format!("this is {}", launch.describe(program)));
    let other_way = "or, if no launch is like this, rule it out in the program's `tensors(..)`";
    error.help = Some(error.help.take().map_or(other_way.into(), |help| format!("{help}; {other_way}")));
    let mut witness = launch.witness.clone();
    witness.cores = launch.grid.iter().collect();
    finding.witness = Some(witness);
    finding.into()
}
