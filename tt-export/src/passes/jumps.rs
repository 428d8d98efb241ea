//! Turns a helper's early returns into branches, so that few jumps are left.

use tt_kernel_ir::ir::{Expr, Label, StmtKind, any, rewrite};
use tt_kernel_ir::scalar::{Ty, UnOp};

use super::{ALL_ROLES, Pass, Run};
use crate::program::tree::{Node, find};
use crate::program::{MetalKernel, NO_LOC};

pub(super) const PASS: Pass = Pass {
    name: "jumps",
    roles: ALL_ROLES,
    run: Run::EachKernel(structure),
    ensures: "no `if` has an empty first arm, and each block is a helper or the target of a jump",
    find_violation: |kernel| find(&kernel.body, &is_needless),
    is_lasting: true,
};

fn structure(kernel: &mut MetalKernel) {
    rewrite(&mut kernel.body, &mut |mut node| {
        if let StmtKind::Block { label, helper, body } = &mut node.kind {
            remove_final_breaks(body, *label);
            if helper.is_none() && !any(body, &|inner| breaks(inner, *label)) {
                return std::mem::take(body);
            }
        }
        vec![node]
    });
    remove_empty_arms(&mut kernel.body);
}

/// Leaves no `if` whose first arm is empty.
pub(super) fn remove_empty_arms(body: &mut Vec<Node>) {
    rewrite(body, &mut |node| match node.kind {
        StmtKind::If { condition, then, otherwise } if then.is_empty() => {
            let condition = match condition {
                Expr::Unary(UnOp::Not, _, inner, _) => *inner,
                condition => Expr::Unary(UnOp::Not, Ty::Bool, Box::new(condition), NO_LOC),
            };
            if otherwise.is_empty() { Vec::new() } else { vec![Node::branch(condition, otherwise, then, node.loc)] }
        }
        _ => vec![node],
    });
}

fn breaks(node: &Node, label: Label) -> bool {
    matches!(node.kind, StmtKind::Break(target) if target == label)
}

/// Removes the breaks to `label` that `block`, which ends where that label does, can do without.
fn remove_final_breaks(block: &mut Vec<Node>, label: Label) {
    let leaves = |arm: &[Node]| arm.last().is_some_and(|last| breaks(last, label));
    let exit = block.iter().position(|node| match &node.kind {
        StmtKind::If { then, otherwise, .. } => leaves(then) != leaves(otherwise),
        _ => false,
    });
    if let Some(position) = exit {
        let rest = block.split_off(position + 1);
        if let StmtKind::If { then, otherwise, .. } = &mut block[position].kind {
            if leaves(then) { otherwise.extend(rest) } else { then.extend(rest) }
        }
    }
    if leaves(block) {
        block.pop();
    }
    if let Some(Node { kind: StmtKind::If { then, otherwise, .. }, .. }) = block.last_mut() {
        remove_final_breaks(then, label);
        remove_final_breaks(otherwise, label);
    }
}

fn is_needless(node: &Node) -> bool {
    match &node.kind {
        StmtKind::If { then, .. } => then.is_empty(),
        StmtKind::Block { label, helper: None, body } => !any(body, &|inner| breaks(inner, *label)),
        _ => false,
    }
}
