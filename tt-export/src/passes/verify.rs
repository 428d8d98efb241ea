//! Checks a program after each pass, so that a bug shows at the pass that has it and not in the exported text.
//!
//! The rules of the IR come first: ids are in range, labels are in scope, and operands have the right types. Then come
//! the postconditions of the passes, which rely on those.

use tt_kernel_ir::verify::Scope;
use tt_kernel_ir::{Code, Diagnostic};
use tt_runtime::Result;

use super::Pass;
use crate::program::tree::{Node, Step, find};
use crate::program::{MetalKernel, MetalProgram};

/// Fails unless the kernels meet the postcondition of `pass`, and the lasting ones of the `earlier` passes.
pub(super) fn verify(program: &MetalProgram, pass: &Pass, earlier: &[Pass]) -> Result<()> {
    for kernel in &program.kernels {
        check_structure(kernel).map_err(|problem| bug(pass, kernel, &format!("is malformed: {problem}")))?;
        let promises = earlier.iter().filter(|earlier| earlier.is_lasting).chain([pass]);
        for promise in promises.filter(|promise| promise.roles.contains(&kernel.role)) {
            if let Some(loc) = (promise.find_violation)(kernel) {
                let error = bug(pass, kernel, &format!("breaks the rule that {}", promise.ensures));
                return Err(error.label(kernel.location(loc), "").note(format!("the kernel is now:\n{kernel}")).into());
            }
        }
    }
    Ok(())
}

fn check_structure(kernel: &MetalKernel) -> std::result::Result<(), String> {
    let scope = Scope { vars: &kernel.vars, params: kernel.handles.len(), locs: kernel.locations.len() };
    scope.check(&kernel.body).map_err(|violation| violation.error.message)?;
    let is_out_of_range = |node: &Node| match node.as_effect() {
        Some(Step::Declare(var)) => var.index() >= kernel.vars.len(),
        Some(Step::Setup(setup)) => setup.handles().iter().any(|handle| handle.index() >= kernel.handles.len()),
        Some(Step::Op(_)) | None => false,
    };
    match find(&kernel.body, &is_out_of_range) {
        Some(_) => Err("a declaration or a set-up call names something that the kernel lacks".into()),
        None => Ok(()),
    }
}

fn bug(pass: &Pass, kernel: &MetalKernel, problem: &str) -> Diagnostic {
    let message = format!("after the export's pass `{}`, `{}` {problem}", pass.name, kernel.name);
    Diagnostic::new(Code::NotExportable, message).help("this is a bug in tt-export; please report it with the program")
}
