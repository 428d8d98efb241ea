//! The check of a program that states its tensors: small launches, each of which must pass.
//!
//! # The algorithm
//!
//! 1. `draw` picks a grid, one of its cores, the arguments and the shapes of the tensors. `repair` changes them until they
//!    meet the requirements, and `inputs` gives the core a share of the work, or all of it.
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
mod tensor;

use tt_kernel_ir::ir::{Function, Loc};
use tt_kernel_ir::program::Draft;

use self::contents::{Contents, Wiring};
use self::draw::MAX_REACH;
use self::inputs::{Inputs, Valid};
use self::launch::Launch;
use super::model::Model;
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

/// Returns the first mistake, or else how far the check got. The other checks must have found nothing.
pub(crate) fn check_launches(program: &Draft) -> Result<Achieved, Box<Finding>> {
    let model = Model::with_scope(program, &Scope::Contents);
    if model.kernels.is_empty() {
        return Ok(Achieved::NothingToCheck);
    }
    let wiring = Wiring::new(&model);
    let mut inputs = Inputs::new(&model);
    let mut steps = PROGRAM_STEPS;
    let mut passed = 0;
    let mut allowed = None;
    let mut obstacle = None;
    while steps > 0 && passed < MAX_LAUNCHES {
        let valid = inputs.next().map_err(|(finding, launch)| explain(program, *finding, &launch))?;
        steps = steps.saturating_sub(std::mem::take(&mut inputs.steps).max(1));
        let Some(valid) = valid.filter(|it| model.fits_core(&it.setup)) else {
            // Counts of 1 alone may meet no requirement.
            inputs.draw.reach = inputs.draw.reach.max(1);
            continue;
        };
        let Valid { launch, setup, is_whole } = &valid;
        if let Some(unknown) = model.unknown_placement(setup) {
            return Ok(Achieved::Blocked(unknown));
        }
        let mut contents = Contents::new(&wiring, launch, setup);
        let granted = steps.min(LAUNCH_STEPS);
        let mut left = granted;
        let outcome = run(&model, &launch.witness, setup, Some(&mut contents), &mut left);
        steps -= granted - left;
        let reach = &mut inputs.draw.reach;
        *reach = match granted - left {
            ..CHEAP_STEPS => MAX_REACH.min(*reach + 1),
            spent if spent > LAUNCH_STEPS / 2 => reach.saturating_sub(1).max(1),
            _ => (*reach).max(1),
        };
        let fault = match outcome {
            Outcome::Passed => contents.check_end(&model, *is_whole),
            Outcome::Failed(fault) | Outcome::Trapped(fault) => Some(*fault),
            Outcome::Lost(kernel, loc) => {
                obstacle.get_or_insert_with(|| model.lost_at(kernel, loc));
                continue;
            }
            Outcome::Suspect(_) | Outcome::Unfinished | Outcome::Inconclusive => continue,
        };
        match fault {
            Some(fault) if model.is_allowed(&fault) => allowed = Some(fault.finding.diagnostic.code),
            Some(fault) if inputs.suits_all_cores(launch) => return Err(explain(program, fault.finding, launch)),
            Some(_) => {}
            None => match contents.unfollowed {
                Some((kernel, loc)) => {
                    _ = obstacle.get_or_insert_with(|| unfollowed(model.kernels[kernel].function, loc))
                }
                None => passed += 1,
            },
        }
    }
    Ok(match (allowed, obstacle) {
        (Some(code), _) => Achieved::Allowed(code),
        (None, Some(obstacle)) => Achieved::Blocked(obstacle),
        (None, None) if passed > 0 => Achieved::Sampled("in small launches".into()),
        (None, None) => Achieved::Blocked(model.untried(
            "no small launch was found that meets the conditions and runs to its end",
            "write each condition with an argument or a tensor's size alone on its left",
        )),
    })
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
