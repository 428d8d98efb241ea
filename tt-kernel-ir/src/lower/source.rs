//! A program before lowering: what the macro puts together to check it, and generated code to run it.

use super::{Refusal, lower};
use crate::ir::{ParamKind, Role};
use crate::program::{BufferDecl, Formula, Kernel, Program};
use crate::syntax::Linked;

/// A function, and what each of its parameters is.
pub struct FunctionSource {
    /// The function.
    pub linked: Linked,
    /// Its parameters.
    pub params: Vec<ParamKind>,
}

/// A [`Formula`] before lowering: its text and its function.
pub struct FormulaSource(pub String, pub FunctionSource);

/// A [`Kernel`] before lowering.
#[allow(missing_docs, reason = "the fields are those of the lowered form")]
pub struct KernelSource {
    pub role: Role,
    pub function: FunctionSource,
    pub when: Option<FormulaSource>,
    pub requires: Vec<FormulaSource>,
}

/// A [`BufferDecl`] before lowering.
#[allow(missing_docs, reason = "the fields are those of the lowered form")]
pub struct BufferSource {
    pub name: String,
    pub depth: FormulaSource,
    pub width: Option<FormulaSource>,
}

/// A [`Program`] before lowering.
#[allow(missing_docs, reason = "the fields are those of the lowered form")]
pub struct ProgramSource {
    pub name: String,
    pub kernels: Vec<KernelSource>,
    pub buffers: Vec<BufferSource>,
    pub requires: Vec<FormulaSource>,
}

fn formulas<T: FromIterator<Formula>>(
    sources: impl IntoIterator<Item = FormulaSource>,
    refusals: &mut Vec<Refusal>,
) -> T {
    sources.into_iter().map(|source| source.lower(refusals)).collect()
}

impl FormulaSource {
    fn lower(self, refusals: &mut Vec<Refusal>) -> Formula {
        Formula::new(self.0, lower(self.1, refusals))
    }
}

impl ProgramSource {
    /// Lowers and compiles every function, and adds what was wrong with them to `refusals`.
    pub fn lower(self, refusals: &mut Vec<Refusal>) -> Program {
        let kernel = |KernelSource { role, function, when, requires }| {
            let function = lower(function, refusals);
            Kernel::new(role, function, when.map(|when| when.lower(refusals)), formulas(requires, refusals))
        };
        let kernels = self.kernels.into_iter().map(kernel).collect();
        let buffer = |BufferSource { name, depth, width }| BufferDecl {
            name,
            depth: depth.lower(refusals),
            width: width.map(|width| width.lower(refusals)),
        };
        let buffers = self.buffers.into_iter().map(buffer).collect();
        Program { name: self.name, kernels, buffers, requires: formulas(self.requires, refusals) }
    }
}
