//! Work on the syntax that the builder has recorded.

use tt_kernel_ir::dsl::Family;
use tt_kernel_ir::syntax::{Expr, ExprKind, Pattern, Stmt};

use super::recorder::{Linkable, Node, Record};

/// A value with more nodes keeps its `let`, which bounds the depth of every tree.
const MAX_FOLDED_SIZE: usize = 24;

pub(super) fn size(expr: &Expr) -> usize {
    let mut nodes = 1;
    expr.for_each_child(&mut |child| nodes += size(child));
    nodes
}

/// The operands that `expr` evaluates first and exactly once, in that order.
pub(super) fn operands_mut(expr: &mut Expr) -> Vec<&mut Expr> {
    use ExprKind::*;
    match &mut expr.kind {
        Unary(_, a) | Cast(a, _) | Field(a, _) | Typed(a, _) | Let(_, a) | Reference { to: a, .. } => vec![a],
        If { condition: a, .. } | For { items: a, .. } => vec![a],
        Binary(_, a, b) | Index(a, b) | Assign { value: a, place: b, .. } => vec![a, b],
        Range { start, end, .. } => start.iter_mut().chain(end).map(|end| &mut **end).collect(),
        Tuple(items) | Array(items) | Builtin(_, items) | Call { arguments: items, .. } => items.iter_mut().collect(),
        Struct { fields, .. } => fields.iter_mut().map(|(_, value)| value).collect(),
        Method(call) => {
            // `iter` and `get` point into their receiver, which must stay a copy if it was read from a variable.
            let may_lend = call.name.intrinsic().is_some_and(|method| method.is_of(Family::Sequence));
            let receiver = (!may_lend).then_some(&mut call.receiver);
            receiver.into_iter().chain(&mut call.arguments).collect()
        }
        // Leaving an operand out only leaves its `let` in place.
        _ => Vec::new(),
    }
}

/// Moves each value that is used once into its use, if nothing else happens in between.
pub(super) fn fold(stmts: Vec<Stmt>, tail: Option<&mut Expr>, nodes: &[Node]) -> Vec<Stmt> {
    let mut done = Vec::new();
    for mut stmt in stmts {
        if let Stmt::Let { value: Some(expr), .. } | Stmt::Expr(expr) = &mut stmt {
            absorb(expr, &mut done, nodes);
        }
        done.push(match stmt {
            Stmt::Let { pattern: Pattern::Bind(binding), value: Some(value), .. }
                if nodes[binding].uses == 0 && !nodes[binding].is_kept =>
            {
                Stmt::Expr(value)
            }
            other => other,
        });
    }
    if let Some(tail) = tail {
        absorb(tail, &mut done, nodes);
    }
    done
}

/// Statements and helpers stay where they are, since they could close a window that an earlier operand lies in.
fn can_move(value: &Expr) -> bool {
    let has_statements = |kind: &ExprKind| match kind {
        ExprKind::Block { stmts, .. } => !stmts.is_empty(),
        other => matches!(other, ExprKind::Call { .. }),
    };
    size(value) <= MAX_FOLDED_SIZE && !value.contains(&has_statements)
}

/// Takes the operands of `expr` from the end of `before`, the last one first.
fn absorb(expr: &mut Expr, before: &mut Vec<Stmt>, nodes: &[Node]) {
    let ExprKind::Local(wanted) = expr.kind else {
        return operands_mut(expr).into_iter().rev().for_each(|operand| absorb(operand, before, nodes));
    };
    let is_wanted = |stmt: &mut Stmt| {
        matches!(stmt, Stmt::Let { pattern: Pattern::Bind(binding), value: Some(value), .. }
            if *binding == wanted && can_move(value))
    };
    if nodes[wanted].uses == 1
        && !nodes[wanted].is_kept
        && let Some(Stmt::Let { value: Some(value), .. }) = before.pop_if(is_wanted)
    {
        *expr = value;
    }
}

/// A formula as Rust writes it, for messages. What is rare in a formula shows as `..`.
pub(super) fn formula_text(record: &Record, expr: &Expr) -> String {
    let text = |expr: &Expr| formula_text(record, expr);
    let tight = |expr: &Expr| match expr.kind {
        ExprKind::Binary(..) => format!("({})", text(expr)),
        _ => text(expr),
    };
    match &expr.kind {
        ExprKind::Int(value, _) => value.to_string(),
        ExprKind::Float(value, _) => format!("{value:?}"),
        ExprKind::Bool(value) => value.to_string(),
        ExprKind::Local(binding) => record.function.bindings[*binding].name.clone(),
        ExprKind::Unary(op, a) => format!("{}{}", op.text(), tight(a)),
        ExprKind::Binary(op, a, b) => format!("{} {} {}", tight(a), op.text(), tight(b)),
        ExprKind::Field(base, name) => format!("{}.{name}", tight(base)),
        ExprKind::Method(call) => {
            let arguments: Vec<_> = call.arguments.iter().map(text).collect();
            format!("{}.{}({})", tight(&call.receiver), call.name.text(), arguments.join(", "))
        }
        ExprKind::Block { tail: Some(tail), .. } => text(tail),
        ExprKind::Constant(link) => match &record.links[*link] {
            Linkable::Constant(shape, words) => shape.show(&mut words.iter().copied()),
            _ => unreachable!("a constant links to its words"),
        },
        _ => "..".into(),
    }
}
