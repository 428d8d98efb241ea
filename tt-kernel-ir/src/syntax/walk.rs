//! Ways through an expression.

use super::{BindingId, Expr, ExprKind, Piece, Stmt};

impl Expr {
    /// Calls `visit` with each direct subexpression, in the order of evaluation. Patterns and the bodies of
    /// closures are left out.
    pub fn for_each_child<'a>(&'a self, visit: &mut dyn FnMut(&'a Expr)) {
        use ExprKind::*;
        match &self.kind {
            Int(..) | Float(..) | Bool(_) | Local(_) | Constant(_) | Closure(_) | Continue(_) | Refused => {}
            Unary(_, a)
            | Cast(a, _)
            | Reference { to: a, .. }
            | Deref(a)
            | Field(a, _)
            | Typed(a, _)
            | Let(_, a)
            | Try(a) => visit(a),
            Binary(_, a, b)
            | And(a, b)
            | Or(a, b)
            | Index(a, b)
            | Assign { value: a, place: b, .. }
            | Repeat { element: a, len: b }
            | For { items: a, body: b, .. } => [a, b].into_iter().for_each(|e| visit(e)),
            Tuple(items) | Array(items) | Builtin(_, items) | Call { arguments: items, .. } => {
                items.iter().for_each(visit)
            }
            Struct { fields, base, .. } => fields.iter().map(|(_, value)| value).chain(base.as_deref()).for_each(visit),
            Range { start, end, .. } => start.iter().chain(end).for_each(|e| visit(e)),
            Method(call) => [&call.receiver].into_iter().chain(&call.arguments).for_each(visit),
            Apply(callee, arguments) => [&**callee].into_iter().chain(arguments).for_each(visit),
            Block { stmts, tail, .. } => {
                let values = stmts.iter().flat_map(|stmt| match stmt {
                    Stmt::Let { value, .. } => [value.as_ref(), None],
                    Stmt::LetElse { value, otherwise, .. } => [Some(value), Some(otherwise)],
                    Stmt::Expr(value) => [Some(value), None],
                });
                values.flatten().chain(tail.as_deref()).for_each(visit);
            }
            If { condition, then, otherwise } => [condition, then].into_iter().chain(otherwise).for_each(|e| visit(e)),
            Match { value, arms } => {
                visit(value);
                arms.iter().flat_map(|arm| arm.guard.iter().chain([&arm.body])).for_each(visit);
            }
            Loop { condition, body, .. } => condition.iter().chain([body]).for_each(|e| visit(e)),
            Break(_, value) | Return(value) => value.iter().for_each(|e| visit(e)),
            Fail(pieces) | Print(pieces) => {
                for piece in pieces {
                    if let Piece::Value(value, _) = piece {
                        visit(value);
                    }
                }
            }
        }
    }

    /// Whether this expression, or any inside it, passes `test`.
    pub fn contains(&self, test: &dyn Fn(&ExprKind) -> bool) -> bool {
        let mut found = test(&self.kind);
        self.for_each_child(&mut |child| found = found || child.contains(test));
        found
    }

    /// The variable that a place such as `w[i]` or `t.producer` lies in.
    pub fn root(&self) -> Option<BindingId> {
        match &self.kind {
            ExprKind::Local(binding) => Some(*binding),
            ExprKind::Field(base, _) | ExprKind::Index(base, _) | ExprKind::Deref(base) => base.root(),
            _ => None,
        }
    }
}
