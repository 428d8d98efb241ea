//! Checks a program after each pass, so that a bug shows at the pass that has it and not in the exported text.

use tt_kernel_ir::{Code, Diagnostic};
use tt_runtime::Result;

use super::Pass;
use crate::program::{MetalKernel, MetalProgram};

/// Fails unless the kernels meet the postcondition of `pass`, and the lasting ones of the `earlier` passes.
pub(super) fn verify(program: &MetalProgram, pass: &Pass, earlier: &[Pass]) -> Result<()> {
    for kernel in &program.kernels {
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

fn bug(pass: &Pass, kernel: &MetalKernel, problem: &str) -> Diagnostic {
    let message = format!("after the export's pass `{}`, `{}` {problem}", pass.name, kernel.name);
    Diagnostic::new(Code::NotExportable, message).help("this is a bug in tt-export; please report it with the program")
}
