//! DST is used in the order acquire, math, commit, pack, release.
//!
//! The walk knows the phase of DST from the last `acquire`, `commit` or `release`, and forgets it at a branch or jump.
//! It cannot tell which paths exist: in `if let Some(dst) = held { dst.release() }`, the arm is right whenever it runs,
//! and may never run. Where the phase is not known, nothing is reported.

use super::{Violation, error};
use crate::Code;
use crate::ir::{Expr, Op, Stmt, StmtKind};

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Free,
    Math,
    Pack,
}

pub(super) fn check(body: &[Stmt]) -> Result<(), Violation> {
    Walk::default().block(body, Some(Phase::Free)).map(drop)
}

#[derive(Default)]
struct Walk {
    /// How many changes of phase the walk has passed.
    changes: usize,
    /// How many jumps and failures it has passed.
    jumps: usize,
}

impl Walk {
    /// Returns the phase at the end of `block`.
    fn block(&mut self, block: &[Stmt], phase: Option<Phase>) -> Result<Option<Phase>, Violation> {
        block.iter().try_fold(phase, |phase, stmt| self.stmt(stmt, phase))
    }

    fn stmt(&mut self, stmt: &Stmt, before: Option<Phase>) -> Result<Option<Phase>, Violation> {
        let Self { changes, jumps } = *self;
        let after = match &stmt.kind {
            StmtKind::Assign { .. } => before,
            StmtKind::If { then, otherwise, .. } => {
                self.block(then, None)?;
                self.block(otherwise, None)?;
                before.filter(|_| self.changes == changes)
            }
            StmtKind::For { start, end, body, .. } => {
                // A loop over an empty array never runs.
                let is_empty = start.constant().zip(end.constant()).is_some_and(|(start, end)| start >= end);
                let after_round = self.block(body, before.filter(|_| !is_empty))?;
                before.filter(|_| after_round == before)
            }
            StmtKind::Loop { body, .. } => {
                self.block(body, before)?;
                None
            }
            StmtKind::Block { body, .. } => self.block(body, before)?,
            StmtKind::Break(_) | StmtKind::Continue(_) | StmtKind::Return => self.jump(),
            StmtKind::Op(op) => match steps(op) {
                Some((needed, next)) => {
                    if let Some(found) = before.filter(|found| *found != needed) {
                        return Err(Violation { loc: stmt.loc, error: out_of_order(found, needed) });
                    }
                    self.changes += usize::from(next != needed);
                    Some(next)
                }
                None if matches!(**op, Op::Fail(_)) => self.jump(),
                None => before,
            },
        };
        Ok(after.filter(|_| self.jumps == jumps))
    }

    fn jump(&mut self) -> Option<Phase> {
        self.jumps += 1;
        None
    }
}

/// The phase that `op` needs and the one that it leaves, if it uses DST.
fn steps(op: &Op<Expr>) -> Option<(Phase, Phase)> {
    match op {
        Op::Acquire => Some((Phase::Free, Phase::Math)),
        Op::Math { .. } | Op::Matmul(_) | Op::Vector(_) | Op::Sort(_) => Some((Phase::Math, Phase::Math)),
        Op::Commit => Some((Phase::Math, Phase::Pack)),
        Op::Pack { .. } | Op::PackRows(_) => Some((Phase::Pack, Phase::Pack)),
        Op::Release => Some((Phase::Pack, Phase::Free)),
        Op::Tilize { .. } | Op::Untilize { .. } => Some((Phase::Free, Phase::Free)),
        _ => None,
    }
}

fn out_of_order(found: Phase, needed: Phase) -> Box<crate::Diagnostic> {
    let (code, message) = match (found, needed) {
        (_, Phase::Free) => (Code::AlreadyOpen, "DST is still held"),
        (Phase::Free, _) => (Code::DstOrder, "DST has not been acquired"),
        (Phase::Math, _) => (Code::DstOrder, "DST still belongs to the math thread"),
        (Phase::Pack, _) => (Code::DstOrder, "DST has been committed, and belongs to the packer now"),
    };
    error(code, message, "the order is `acquire`, math, `commit`, pack, `release`")
}
