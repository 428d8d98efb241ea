//! Why sampling could not check a program's buffers, in the user's words.

use tt_kernel_ir::Diagnostic;
use tt_kernel_ir::ir::{Loc, Op, Stmt, any};
use tt_kernel_ir::program::{Formula, KernelId};

use super::model::{Buffer, Fault, Model, Setup};
use crate::verdict::Obstacle;

const SEE_IT: &str = "mark what it uses `#[device]`, and name that by a plain path";

fn unseen(formula: &Formula, what: &str) -> Obstacle {
    let function = &formula.function;
    Obstacle::new(function, function.loc, format!("the macro cannot evaluate the {what} `{}`", formula.text), SEE_IT)
}

impl Model<'_> {
    /// A kernel that a run could not follow past `loc`.
    pub(super) fn lost_at(&self, kernel: KernelId, loc: Loc) -> Obstacle {
        let kernel = &self.kernels[kernel];
        let function = kernel.function;
        let name = &function.name;
        let is_unseen = |stmt: &Stmt| stmt.loc == loc && matches!(stmt.as_op(), Some(Op::Opaque { .. }));
        let is_load = |stmt: &Stmt| matches!(stmt.as_op(), Some(Op::Load { to, .. }) if kernel.slice.is_read[*to] && !kernel.outline.guessed.contains(to));
        let (reason, help) = if any(&function.body, &is_unseen) {
            (format!("`{name}` hands a buffer to code that the macro cannot see"), SEE_IT)
        } else if any(&function.body, &is_load) {
            (
                format!("what `{name}` does here depends on loaded data with no stated range"),
                "state the range with `load_in`",
            )
        } else {
            (
                format!("what `{name}` does here depends on a value that the macro cannot see"),
                "pass the value as an argument",
            )
        };
        Obstacle::new(function, loc, reason, help)
    }

    /// The first `when` that a sample could not evaluate.
    pub(super) fn unknown_placement(&self, setup: &Setup) -> Option<Obstacle> {
        let kernels = self.program.kernels.iter().zip(&setup.placed);
        let when = kernels.filter(|(_, placed)| placed.is_none()).find_map(|(kernel, _)| kernel.when.as_ref())?;
        Some(unseen(when, "condition"))
    }

    /// A `when` or a depth that a sample could not evaluate.
    pub(super) fn unknown_in(&self, setup: &Setup) -> Option<Obstacle> {
        let is_unplaced = |buffer: &Buffer<'_>| {
            buffer.users.iter().map(|user| user.kernel).find(|kernel| setup.placed[*kernel].is_none())
        };
        for (buffer, size) in self.buffers.iter().zip(&setup.sizes).filter(|(buffer, _)| buffer.is_circular()) {
            if let Some(when) = is_unplaced(buffer).and_then(|kernel| self.program.kernels[kernel].when.as_ref()) {
                return Some(unseen(when, "condition"));
            } else if let (Some(decl), None) = (buffer.decl, size.depth) {
                return Some(unseen(&decl.depth, "depth"));
            }
        }
        None
    }

    /// No sample has run to its end, for `reason`.
    pub(super) fn untried(&self, reason: &str, help: &str) -> Obstacle {
        let kernel = self.kernels.iter().find(|kernel| kernel.buffers.iter().any(Option::is_some));
        let function = kernel.unwrap_or(&self.kernels[0]).function;
        Obstacle::new(function, function.loc, reason, help)
    }
}

/// A mistake that a launch may not have, `because` of something that the macro does not know.
pub(super) fn perhaps(Fault { mut finding, .. }: Fault, because: &str) -> Obstacle {
    let Diagnostic { message, .. } = &mut finding.diagnostic;
    *message = format!("they depend on {because}, and {message}");
    Obstacle::from(finding)
}
