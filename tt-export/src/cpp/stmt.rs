//! Declarations and control flow.

use tt_kernel_ir::ir::{Expr, Label, Op, Role, StmtKind, VarId, any};
use tt_kernel_ir::scalar::{BinOp, Ty};

use super::expr::type_name;
use super::{Printer, Use};
use crate::names::comment;
use crate::program::binary;
use crate::program::tree::{Node, Step, as_declaration, is_helper_name};

impl Printer<'_> {
    pub(super) fn nodes(&mut self, block: &[Node]) {
        let mut nodes = block.iter().peekable();
        while let Some(node) = nodes.next() {
            self.next_loc = Some(node.loc).filter(|loc| *loc != self.kernel.loc);
            match as_declaration(node) {
                Some(var) => self.declare(var, nodes.next_if(|next| self.initialises(next, var))),
                None => self.node(node),
            }
        }
    }

    /// Prints `block` in a scope of its own. The caller prints the braces.
    fn nested(&mut self, block: &[Node]) {
        self.depth += 1;
        self.names.open();
        self.nodes(block);
        self.names.close();
        self.depth -= 1;
        self.next_loc = None;
    }

    fn initialises(&self, node: &Node, var: VarId) -> bool {
        let mut reads_it = false;
        node.for_each_read(&mut |read| reads_it |= read == var);
        node.assigned() == Some(var) && self.kernel.var(var).len.is_none() && !reads_it
    }

    fn declare(&mut self, var: VarId, first: Option<&Node>) {
        let declared = self.kernel.var(var);
        let name = self.names.claim(&declared.name);
        let ty = type_name(declared.ty);
        self.vars[var].clone_from(&name);
        let constant = if self.writes[var] == 1 { "const " } else { "" };
        self.line(match (first.and_then(|node| self.assigned_value(node)), declared.len) {
            (Some(value), _) => format!("{constant}{ty} {name} = {value};"),
            (None, Some(len)) => format!("{ty} {name}[{}] = {{}};", len.max(1)),
            (None, None) => format!("{ty} {name} = {};", self.expr(&Expr::Const(0, numeric(declared.ty)))),
        });
    }

    fn assigned_value(&self, node: &Node) -> Option<String> {
        match (&node.kind, node.as_op()) {
            (StmtKind::Assign { var, value, .. }, _) => {
                Some(self.expr(value) + &self.variant_remark(&Expr::Var(*var), value))
            }
            (_, Some(Op::Load { from, raw, .. })) => Some(self.load(from, *raw)),
            (_, Some(Op::SemaphoreLoad { semaphore, .. })) => Some(self.semaphore_value(semaphore)),
            _ => None,
        }
    }

    fn node(&mut self, node: &Node) {
        match &node.kind {
            StmtKind::Assign { var, index, value } => self.assign(*var, index.as_ref(), value),
            StmtKind::If { condition, then, otherwise } => match (then.first().and_then(Node::as_op), &otherwise[..]) {
                (Some(Op::Fail(message)), []) => self.assert(&self.negated(condition), message),
                _ => self.branches("if", condition, then, otherwise),
            },
            StmtKind::For { label, var, start, end, step, body } => {
                self.names.open();
                self.vars[*var] = self.names.claim(&self.kernel.var(*var).name);
                self.line(self.for_header(*var, start, end, step));
                self.loop_body(*label, body);
                self.names.close();
            }
            StmtKind::Loop { label, body } => {
                let (condition, body) = match exit_test(*label, body) {
                    Some(exit) => (self.negated(exit), &body[1..]),
                    None => ("true".into(), &body[..]),
                };
                self.line(format!("while ({condition}) {{"));
                self.loop_body(*label, body);
            }
            StmtKind::Block { helper: Some(name), .. } if is_helper_name(node) => {
                self.line(format!("// {}(..)", comment(name)))
            }
            StmtKind::Block { label, helper, body } => {
                self.remarked("{", &helper.as_ref().map(|name| format!("{name}(..)")).unwrap_or_default());
                self.nested(body);
                self.line("}");
                if any(body, &|inner| matches!(inner.kind, StmtKind::Break(target) if target == *label)) {
                    self.line(format!("break_{label}:;"));
                }
            }
            StmtKind::Break(label) if self.loops.last() == Some(label) => self.line("break;"),
            StmtKind::Continue(label) if self.loops.last() == Some(label) => self.line("continue;"),
            StmtKind::Break(label) => self.line(format!("goto break_{label};")),
            StmtKind::Continue(label) => self.line(format!("goto continue_{label};")),
            StmtKind::Return => self.line("return;"),
            StmtKind::Op(step) => match &**step {
                Step::Declare(var) => self.declare(*var, None),
                Step::Setup(setup) => self.setup(setup),
                Step::Op(Op::Slice { start, end, len, .. }) => {
                    self.need(Use::LoadReport);
                    let line = format!("/*line=*/{}", self.kernel.location(node.loc).line);
                    let check = format!("{}.check", self.prologue_names.load_report);
                    self.call(&check, &[self.expr(end), self.expr(start), self.expr(len), line]);
                }
                Step::Op(op) => self.effect(op),
            },
        }
    }

    fn effect(&mut self, op: &Op<Expr>) {
        match op {
            Op::Open { .. } | Op::Advance { .. } | Op::Move { .. } | Op::Load { .. } | Op::Store { .. } => {
                self.memory(op)
            }
            Op::Print(pieces) => self.print(pieces),
            Op::Fail(message) => {
                self.assert("false", message);
                self.line("return;");
            }
            _ if self.kernel.role == Role::Compute => self.compute(op),
            _ => self.movement(op),
        }
    }

    fn assign(&mut self, var: VarId, index: Option<&Expr>, value: &Expr) {
        let target = index.map_or(Expr::Var(var), |index| Expr::Element(var, Box::new(index.clone())));
        let place = self.expr(&target);
        let whole = self.expr(value) + &self.variant_remark(&target, value);
        if let Expr::Binary(op, _, parts, _) = value
            && parts[0] == target
            && !op.is_method()
            && op.result(Ty::U8) == Ty::U8
            && whole.starts_with(&format!("{place} {} ", op.text()))
        {
            return self.line(format!("{place} {}= {};", op.text(), self.expr(&parts[1])));
        }
        self.line(format!("{place} = {whole};"));
    }

    fn branches(&mut self, keyword: &str, condition: &Expr, then: &[Node], otherwise: &[Node]) {
        self.line(format!("{keyword} ({}) {{", self.expr(condition)));
        self.nested(then);
        match otherwise {
            [] => {}
            [Node { kind: StmtKind::If { condition, then, otherwise }, loc }] => {
                self.next_loc = Some(*loc);
                return self.branches("} else if", condition, then, otherwise);
            }
            _ => {
                self.line("} else {");
                self.nested(otherwise);
            }
        }
        self.line("}");
    }

    fn for_header(&self, var: VarId, start: &Expr, end: &Expr, step: &Expr) -> String {
        let name = &self.vars[var];
        let ty = self.kernel.var(var).ty;
        let greatest = |expr| self.kernel.values(expr)?.into_iter().max();
        let cannot_wrap = greatest(end).zip(greatest(step)).is_some_and(|(end, step)| end + step <= ty.limits().1);
        let advance = match step.constant() {
            Some(1) => format!("++{name}"),
            _ if cannot_wrap => format!("{name} += {}", self.expr(step)),
            _ => format!("{name} = ttk::step<{}>({name}, {}, {})", type_name(ty), self.expr(step), self.expr(end)),
        };
        let test = self.expr(&binary(BinOp::Lt, ty, Expr::Var(var), end.clone()));
        format!("for ({} {name} = {}; {test}; {advance}) {{", type_name(ty), self.expr(start))
    }

    /// The rest of a loop whose first line is printed, with the labels that inner loops jump to.
    fn loop_body(&mut self, label: Label, body: &[Node]) {
        let from_inner_loop =
            |jump: &dyn Fn(&Node) -> bool| any(body, &|node| node.as_loop().is_some_and(|(_, inner)| any(inner, jump)));
        self.loops.push(label);
        if from_inner_loop(&|node| matches!(node.kind, StmtKind::Continue(target) if target == label)) {
            // The braces keep the jump from crossing a declaration.
            self.depth += 1;
            self.line("{");
            self.nested(body);
            self.line("}");
            self.line(format!("continue_{label}:;"));
            self.depth -= 1;
        } else {
            self.nested(body);
        }
        self.loops.pop();
        self.line("}");
        if from_inner_loop(&|node| matches!(node.kind, StmtKind::Break(target) if target == label)) {
            self.line(format!("break_{label}:;"));
        }
    }
}

/// A handle that has no value yet starts as a plain 0.
fn numeric(ty: Ty) -> Ty {
    if ty == Ty::Resource { Ty::U32 } else { ty }
}

/// The condition of `if condition { break }`, if a loop starts with that.
fn exit_test(label: Label, body: &[Node]) -> Option<&Expr> {
    let StmtKind::If { condition, then, otherwise } = &body.first()?.kind else { return None };
    matches!((&then[..], &otherwise[..]), ([Node { kind: StmtKind::Break(target), .. }], []) if *target == label)
        .then_some(condition)
}
