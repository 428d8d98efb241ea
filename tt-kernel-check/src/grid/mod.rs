//! Level 3 on several cores: runs a program on small grids, with real semaphores and real buffers.
//!
//! # The algorithm
//!
//! 1. `model` cuts each kernel down as for one core, but keeps its semaphores and its transfers to other cores. `ties`
//!    turns each requirement that is an equation into a way to work out an argument.
//! 2. `inputs` lists what a launch is given. `roles` tells the inputs that describe the grid from the plain counts, by
//!    what `depends` finds. `conversions` works back from a number of cores to the argument that gives it.
//! 3. `run` carries out one `launch`, under the rules of `tt-kernel-order`. Those find a race on any schedule.
//! 4. If a requirement names `launch`, the program has *stated* its grids, and `stated` refuses it for any launch that
//!    meets the requirements and fails. Otherwise `unstated` refuses it only if, for some plain counts, none of the
//!    `grids` and no way to describe one suits it. `trials` says which failures are excused.
//!
//! # Invariants
//!
//! - Every finding has a [`Witness`], and that launch fails. A run uses the engine's rules, and leaves out only what
//!   could make it fail more often.
//! - A program is not refused if the launch that suits it may be one that was not tried. It gets a warning instead.
//! - The budget counts steps, never time.

mod changes;
mod conversions;
mod depends;
mod grids;
mod inputs;
pub(crate) mod launch;
mod model;
mod roles;
mod run;
mod search;
mod stated;
mod ties;
mod trials;
mod unstated;

use tt_kernel_ir::Cores;
use tt_kernel_ir::ir::ParamKind;
use tt_kernel_ir::program::{Draft, FABRIC, Formula, LAUNCH};

use self::inputs::Inputs;
use self::launch::{Mesh, give, rectangle_words};
use self::model::GridModel;
use self::roles::Roles;
use self::search::{End, Search};
use crate::verdict::{Achieved, Obstacle};
use crate::{Finding, Witness};

/// Checks what the cores of a program do to each other. The checks of one core must have found nothing.
///
/// It returns the first mistake, or else how far it got.
pub(crate) fn check_grids(program: &Draft) -> Result<Achieved, Box<Finding>> {
    let Some(contact @ (kernel, loc)) = model::first_contact(program) else { return Ok(Achieved::NothingToCheck) };
    let function = &program.kernels[kernel].function;
    let blocked = |reason: &str, help| Ok(Achieved::Blocked(Obstacle::new(function, loc, reason, help)));
    if !program.wired_by_name {
        return blocked("the host chooses the kernels that this one works with", "put them in one `#[program]`");
    }
    let grid = GridModel::new(program);
    let Some(inputs) = Inputs::new(&grid) else {
        return blocked("too many arguments steer the kernels", "work out more of them in the kernels");
    };
    let names = |is_it: fn(&ParamKind) -> bool| {
        launch_requirements(program).any(|formula| {
            formula.function.params.iter().any(|param| [LAUNCH, FABRIC].contains(&&*param.name) && is_it(&param.kind))
        })
    };
    let is_stated =
        names(|kind| *kind != ParamKind::Fabric) && (!grid.uses_fabric || names(|kind| *kind == ParamKind::Fabric));
    let mut search = Search::new(&grid, &inputs, Roles::new(&grid, &inputs, is_stated), contact);
    let mut outcome = if is_stated { search.check_stated() } else { search.check_unstated() };
    if let Err(End::Untied(mesh, cores)) = outcome {
        search = Search::new(&grid, &inputs, Roles::new(&grid, &inputs, false), contact);
        search.only_grid = Some((mesh, cores));
        outcome = search.check_unstated();
    }
    match outcome {
        Ok(()) => Ok(search.achieved()),
        Err(End::Blocked(obstacle)) => Ok(Achieved::Blocked(obstacle)),
        Err(End::Refused(finding)) => Err(finding),
        Err(End::Untied(..)) => unreachable!("only the search of stated grids ends so"),
    }
}

/// The requirements that name `launch` or `fabric`.
fn launch_requirements(program: &Draft) -> impl Iterator<Item = &Formula> {
    let of_kernels = program.kernels.iter().flat_map(|kernel| &kernel.requires);
    program.requires.iter().chain(of_kernels).filter(|formula| program.names_launch(formula))
}

/// Whether a sample of one core can be part of a launch that the program states.
pub(crate) fn fits_a_launch(program: &Draft, witness: &Witness) -> bool {
    let formulas: Vec<_> = launch_requirements(program).collect();
    let holds = |witness: &Witness| formulas.iter().all(|it| !matches!(witness.evaluate(it), Ok(Some(0)) | Err(_)));
    // What does not depend on the grid or on the chip is known without them.
    if formulas.is_empty() || !holds(witness) {
        return formulas.is_empty();
    }
    let (width, height) = program.limits.grid();
    let mut sample = witness.clone();
    let mut grids =
        (witness.core.y..height).flat_map(|y| (witness.core.x..width).map(move |x| Cores::grid(x + 1, y + 1)));
    let has_grid = grids.any(|cores| {
        give(&mut sample, LAUNCH, rectangle_words(cores));
        holds(&sample)
    });
    let mut chips = Mesh::ALL.into_iter().flat_map(|mesh| mesh.chips().map(move |chip| mesh.words(chip)));
    has_grid
        && chips.any(|words| {
            give(&mut sample, FABRIC, words);
            holds(&sample)
        })
}
