//! Level 3: checks the kernels of a program together, and says how far that got.
//!
//! Samples come first, since they find most mistakes and explain them best. Then comes the proof, then the search of its
//! gaps, and the runs on several cores. Last come the whole launches of a program that states its tensors.

use tt_kernel_ir::Code;
use tt_kernel_ir::ir::any;
use tt_kernel_ir::program::Draft;

use crate::sample::model::Model;
use crate::sample::{Ending, Search, launches};
use crate::slice::moves_cursors;
use crate::verdict::{Achieved, Checked, Coverage, Obstacle};
use crate::{Finding, grid, proof, sharing};

/// What the checks say of a program in which they find no mistake.
#[derive(Clone, Debug)]
pub struct Passed {
    /// How far they got.
    pub checked: Checked,
    /// Why a part could not be checked, unless the program allows that.
    pub warning: Option<Finding>,
    /// The error for a program that demands proof, if its buffers are not proved.
    pub unproved: Option<Finding>,
}

/// Checks the kernels of a program together. Every function must have lowered without a refusal.
///
/// If it `states_tensors`, those conditions must be left out, and [`check_tensors`] comes next.
pub fn check_together(program: &Draft, states_tensors: bool) -> Result<Passed, Vec<Finding>> {
    sharing::check_declarations(program)?;
    let mut passed = check_buffers(program, states_tensors)?;
    sharing::leave_to_launch(program, &mut passed);
    let on_grids = grid::check_grids(program).map_err(|finding| vec![*finding])?;
    passed.checked.semaphores = coverage(on_grids, "semaphores", &mut passed.warning);
    Ok(without_allowed_warning(program, passed))
}

/// Tries whole launches of a program that has `passed` the other checks. Its requirements include those on its tensors.
pub fn check_tensors(program: &Draft, const_generics: &[String], mut passed: Passed) -> Result<Passed, Vec<Finding>> {
    let in_launches = match sharing::find_unfollowed_pages(program) {
        Some(obstacle) => Achieved::Blocked(obstacle),
        None => launches::check_launches(program, const_generics).map_err(|finding| vec![*finding])?,
    };
    passed.checked.tensors = coverage(in_launches, "tensors", &mut passed.warning);
    Ok(without_allowed_warning(program, passed))
}

fn without_allowed_warning(program: &Draft, mut passed: Passed) -> Passed {
    let mut allowed = program.kernels.iter().flat_map(|kernel| &kernel.allowed).chain(&program.allowed);
    if !program.wired_by_name || allowed.any(|code| *code == Code::Unchecked) {
        passed.warning = None;
    }
    passed
}

fn coverage(achieved: Achieved, part: &str, warning: &mut Option<Finding>) -> Coverage {
    match achieved {
        Achieved::NothingToCheck => Coverage::NothingToCheck,
        Achieved::Sampled(which) => Coverage::Sampled(which.into()),
        Achieved::Allowed(code) => allowed_coverage(code),
        Achieved::Blocked(obstacle) => leave(&obstacle, part, warning),
    }
}

fn allowed_coverage(code: Code) -> Coverage {
    Coverage::LeftToLaunch(format!("the program allows {code}").into())
}

/// Leaves a part to the launch, with a warning unless there is one already.
fn leave(obstacle: &Obstacle, part: &str, warning: &mut Option<Finding>) -> Coverage {
    let mut finding = obstacle.finding(Code::Unchecked, &format!("the {part} of this program are left to the launch"));
    let allow = format!("add `allow({})` to the program's attribute", Code::Unchecked);
    let help = &mut finding.diagnostic.help;
    *help = Some(help.take().map_or(allow.clone(), |help| format!("{help}; or {allow}")));
    warning.get_or_insert(finding);
    Coverage::LeftToLaunch(obstacle.text())
}

fn check_buffers(program: &Draft, states_tensors: bool) -> Result<Passed, Vec<Finding>> {
    let model = Model::new(program);
    let mut search = Search::new(&model, states_tensors);
    let findings = search.small();
    if !findings.is_empty() {
        return Err(findings);
    }
    let plain = |buffers| Passed {
        checked: Checked {
            buffers,
            semaphores: Coverage::NothingToCheck,
            tensors: Coverage::LeftToLaunch("the program does not state them".into()),
        },
        warning: None,
        unproved: None,
    };
    if !model.kernels.iter().any(|kernel| any(&kernel.slice.body, &moves_cursors)) {
        return Ok(plain(Coverage::NothingToCheck));
    } else if !program.wired_by_name {
        return Ok(plain(Coverage::LeftToLaunch("the host chooses the buffers of a kernel that stands alone".into())));
    }
    let Err(unproved) = proof::prove(&model) else { return Ok(plain(Coverage::Proved)) };
    if let Some(finding) = search.large(&unproved.gaps) {
        return Err(vec![finding]);
    }
    let mut passed = plain(Coverage::Sampled(unproved.obstacle.text()));
    let mut cause = unproved.obstacle;
    match search.ending() {
        Ending::Passed => {}
        Ending::Allowed(code) => passed.checked.buffers = allowed_coverage(code),
        Ending::Blocked(obstacle) => {
            passed.checked.buffers = leave(&obstacle, "buffers", &mut passed.warning);
            cause = obstacle;
        }
    }
    passed.unproved =
        Some(cause.finding(Code::NotProved, "this program demands proof, and its buffers are not proved"));
    Ok(passed)
}
