//! The verifier. A [`Draft`] that passes it is a [`Program`](crate::program::Program).
//!
//! rustc checks a kernel that comes through the macros against the types of `tt-kernel`. A kernel that was built at
//! run time has met no compiler, so the verifier checks the same rules on the IR. The checks, the engine and the export
//! may rely on all of them:
//!
//! | Module | What holds afterwards |
//! |---|---|
//! | `signature` | each parameter is one that its role can take, and one name has one type in all kernels |
//! | `structure` | ids are in range, labels are in scope, operands have the right types, and nothing is unknown |
//! | `effects` | each effect has the NoC or DST that it needs, and the right kind, end, access and format of resource |
//! | `dst` | code without branches uses DST in the order acquire, math, commit, pack, release |
//!
//! The verifier accepts every program that rustc accepts, and takes time in proportion to the size of the program.
//! So it leaves alone what the IR does not show: which window a page of a `Local` buffer lies in, whether a window is
//! still open, and which NoC made an address.

mod dst;
mod effects;
mod operands;
mod resources;
mod signature;
mod structure;
#[cfg(test)]
mod tests;

pub use self::structure::{Scope, Violation};
use crate::ir::{Function, Loc, Op, Role, StmtKind, any};
use crate::program::{Draft, Formula};
use crate::scalar::Ty;
use crate::{Code, Diagnostic};

/// Returns the first rule that `draft` breaks.
pub(crate) fn verify(draft: &Draft) -> Result<(), Diagnostic> {
    for kernel in &draft.kernels {
        function(&kernel.function, Some(kernel.role))?;
    }
    for formula in draft.formulas() {
        function(&formula.function, None)?;
    }
    let of_kernels = draft.kernels.iter().flat_map(|kernel| kernel.when.iter().chain(&kernel.requires));
    for condition in of_kernels.chain(&draft.requires) {
        result(condition, Ty::Bool)?;
    }
    for size in draft.buffers.iter().flat_map(|buffer| buffer.sizes()) {
        result(size, Ty::U32)?;
    }
    draft.check_sharing()?;
    signature::check_names(draft)
}

/// Checks a kernel of `role`, or a formula.
fn function(function: &Function, role: Option<Role>) -> Result<(), Diagnostic> {
    check_origins(function)?;
    let check = || {
        Scope::of(function).check(&function.body)?;
        signature::check_params(function, role)?;
        effects::check(function)?;
        dst::check(&function.body)
    };
    check().map_err(|Violation { loc, error }| {
        let loc = if loc.index() < function.origins.len() { loc } else { function.loc };
        function.label(*error, loc, "")
    })
}

/// Every other error is labelled through the origins, so these come first.
fn check_origins(function: &Function) -> Result<(), Diagnostic> {
    let mut declared = function.params.iter().map(|param| param.loc).chain([function.loc]);
    let are_in_range = declared.all(|loc| loc.index() < function.origins.len());
    // A call comes before what it inlines, so a chain of calls ends.
    let are_ordered = Loc::enumerate(&function.origins).all(|(loc, origin)| origin.call.is_none_or(|call| call < loc));
    if are_in_range && are_ordered {
        return Ok(());
    }
    Err(*malformed(format!("`{}` refers to a place in the source that it does not list", function.name)))
}

/// Checks that a formula yields one value of type `expected`.
fn result(Formula { text, function, .. }: &Formula, expected: Ty) -> Result<(), Diagnostic> {
    let may_diverge = any(&function.body, &|stmt| {
        matches!(stmt.kind, StmtKind::Loop { .. } | StmtKind::Return) || matches!(stmt.as_op(), Some(Op::Fail(_)))
    });
    let is_right = match function.results[..] {
        [] => may_diverge,
        [result] => function.vars.get(result.index()).is_some_and(|var| var.ty == expected && var.len.is_none()),
        _ => false,
    };
    if is_right {
        return Ok(());
    }
    let error = Diagnostic::new(Code::Declaration, format!("`{text}` is not a `{expected}`"))
        .help("a `when` or a `requires` is a `bool`, and the depth or width of a buffer is a `u32`");
    Err(function.label(error, function.loc, ""))
}

/// The result of checking one rule. The caller adds the place.
type Checked<T = ()> = Result<T, Box<Diagnostic>>;

fn error(code: Code, message: impl Into<String>, help: impl Into<String>) -> Box<Diagnostic> {
    Box::new(Diagnostic::new(code, message).help(help))
}

/// A mistake that no source text could make.
fn malformed(message: impl Into<String>) -> Box<Diagnostic> {
    error(Code::NotInSubset, message, "the program is malformed; the mistake is in the code that made it")
}

/// Something that the macro leaves open, and that linking should have settled.
fn unlinked(what: &str) -> Box<Diagnostic> {
    let help = "a program can only run once all its constants, types and helpers are linked";
    error(Code::NotInSubset, format!("{what} is not known"), help)
}
