//! Cuts a function down to what decides its windows, or a formula's result.
//!
//! A check that would end the launch stays if it costs nothing more, since the proof may assume that it passes.

use tt_kernel_ir::ir::{Bounded, Expr, Function, Label, Op, Stmt, StmtKind, any, walk};

pub(crate) struct Slice {
    pub(crate) body: Vec<Stmt>,
    /// Whether `body` reads each variable.
    pub(crate) is_read: Vec<bool>,
}

pub(crate) fn moves_cursors(stmt: &Stmt) -> bool {
    matches!(stmt.as_op(), Some(Op::Open { .. } | Op::Advance { .. } | Op::Opaque { protocol: true }))
}

pub(crate) fn slice(function: &Function) -> Slice {
    let mut slicer = Slicer { is_read: vec![false; function.vars.len()], targets: Vec::new(), has_grown: true };
    for result in &function.results {
        slicer.is_read[*result] = true;
    }
    while std::mem::take(&mut slicer.has_grown) {
        slicer.mark(&function.body);
    }
    let mut is_free = slicer.is_read.clone();
    for (var, _) in function.params.iter().flat_map(|param| &param.words) {
        is_free[*var] = true;
    }
    walk(&function.body, &mut |stmt| {
        if let Some(var) = stmt.assigned() {
            is_free[var] = slicer.is_read[var];
        }
    });
    let (body, _) = slicer.cut(&function.body, &is_free);
    walk(&body, &mut |stmt| stmt.for_each_read(&mut |var| slicer.is_read[var] = true));
    Slice { body, is_read: slicer.is_read }
}

struct Slicer {
    is_read: Vec<bool>,
    /// The loops and blocks that matter, so that a jump to one does.
    targets: Vec<Label>,
    has_grown: bool,
}

impl Slicer {
    fn matters_itself(&self, stmt: &Stmt) -> bool {
        match &stmt.kind {
            StmtKind::Break(label) | StmtKind::Continue(label) => self.targets.contains(label),
            StmtKind::Return => true,
            StmtKind::For { .. } => false,
            _ => moves_cursors(stmt) || stmt.assigned().is_some_and(|var| self.is_read[var]),
        }
    }

    /// Marks what the statements that matter read, and says whether there are any.
    fn mark(&mut self, block: &[Stmt]) -> bool {
        let mut is_needed = false;
        for stmt in block.iter().rev() {
            let mut matters = self.matters_itself(stmt);
            for inner in stmt.blocks() {
                matters |= self.mark(inner);
            }
            if !matters {
                continue;
            }
            is_needed = true;
            if let Some(label) = stmt.label().filter(|label| !self.targets.contains(label)) {
                self.targets.push(label);
                self.has_grown = true;
            }
            if !matches!(stmt.as_op(), Some(Op::Load { .. } | Op::SemaphoreLoad { .. })) {
                stmt.for_each_read(&mut |var| self.has_grown |= !std::mem::replace(&mut self.is_read[var], true));
            }
        }
        is_needed
    }

    /// The statements to keep, and whether any of them matters. `is_free` marks the variables that a check may read.
    fn cut(&self, block: &[Stmt], is_free: &[bool]) -> (Vec<Stmt>, bool) {
        let mut kept = Vec::new();
        let mut is_needed = false;
        for (at, stmt) in block.iter().enumerate() {
            let (mut blocks, inner): (Vec<_>, Vec<_>) = stmt.blocks().map(|inner| self.cut(inner, is_free)).unzip();
            let matters = self.matters_itself(stmt) || inner.contains(&true);
            is_needed |= matters;
            let is_check = match (&stmt.kind, stmt.as_op()) {
                (StmtKind::If { .. } | StmtKind::Block { .. }, _) => self.holds_only_checks(stmt, &blocks),
                (_, Some(Op::Fail(_))) => true,
                // `pop_first` checks its count against the window.
                (_, Some(Op::Slice { what: Bounded::Pages(_), .. })) => block.get(at + 1).is_some_and(moves_cursors),
                _ => false,
            };
            let is_kept = matters || is_check && reads_only(stmt, is_free);
            if !is_kept {
                continue;
            }
            let mut next = || blocks.remove(0);
            let kind = match (&stmt.kind, stmt.as_op()) {
                (StmtKind::If { condition, .. }, _) => {
                    StmtKind::If { condition: condition.clone(), then: next(), otherwise: next() }
                }
                (StmtKind::For { label, var, start, end, step, .. }, _) => {
                    let [start, end, step] = [start, end, step].map(Expr::clone);
                    StmtKind::For { label: *label, var: *var, start, end, step, body: next() }
                }
                (StmtKind::Loop { label, .. }, _) => StmtKind::Loop { label: *label, body: next() },
                (StmtKind::Block { label, .. }, _) => StmtKind::Block { label: *label, helper: None, body: next() },
                (_, Some(Op::Load { to, .. } | Op::SemaphoreLoad { to, .. })) => {
                    StmtKind::Assign { var: *to, index: None, value: Expr::UNKNOWN }
                }
                (_, Some(Op::Fail(_))) => StmtKind::Op(Box::new(Op::Fail(Vec::new()))),
                (other, _) => other.clone(),
            };
            kept.push(Stmt { kind, loc: stmt.loc });
        }
        (kept, is_needed)
    }

    /// Whether some check is left of a statement, and no jump that was cut could have skipped it.
    fn holds_only_checks(&self, stmt: &Stmt, blocks: &[Vec<Stmt>]) -> bool {
        let is_left = |inner: &Stmt| matches!(inner.kind, StmtKind::Break(label) if Some(label) == stmt.label());
        blocks.iter().any(|inner| !inner.is_empty())
            && (stmt.label().is_none() || !stmt.blocks().any(|inner| any(inner, &is_left)))
    }
}

fn reads_only(stmt: &Stmt, is_free: &[bool]) -> bool {
    let mut only = true;
    if !matches!(stmt.as_op(), Some(Op::Fail(_))) {
        stmt.for_each_read(&mut |var| only &= is_free[var]);
    }
    only
}
