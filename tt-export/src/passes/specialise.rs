//! Splits operations until each is one Metalium call: on one tensor, one kind of page, and at least one byte.

use tt_kernel_ir::ir::{Expr, Loc, Op, rewrite, walk_mut};
use tt_kernel_ir::scalar::{BinOp, Ty};

use super::{ALL_ROLES, Pass, Run};
use crate::program::tree::{Node, find_op};
use crate::program::{HandleId, MetalKernel, Resource, binary};

pub(super) const PASS: Pass = Pass {
    name: "specialise",
    roles: ALL_ROLES,
    run: Run::EachKernel(specialise),
    ensures: "each operand names one tensor, or buffers with one kind of page",
    find_violation: |kernel| find_op(&kernel.body, &|op| mixed_operand(kernel, op).is_some()),
    is_lasting: true,
};

fn specialise(kernel: &mut MetalKernel) {
    let mut body = std::mem::take(&mut kernel.body);
    rewrite(&mut body, &mut |node| by_resource(kernel, node));
    let mut may_skip_link = false;
    rewrite(&mut body, &mut |node| {
        let conditions = node.as_op().into_iter().flat_map(sizes);
        let conditions = conditions.filter(|size| !kernel.always(size, |size| size > 0));
        let condition = conditions.map(|size| binary(BinOp::Gt, Ty::U32, size.clone(), Expr::u32(0))).reduce(Expr::and);
        let Some(condition) = condition else { return vec![node] };
        may_skip_link |= matches!(node.as_op(), Some(Op::Multicast { linked: false, .. }));
        let loc = node.loc;
        vec![Node::branch(condition, vec![node], Vec::new(), loc)]
    });
    // A link that nothing closes hangs the NoC, and the multicast that would close it may now be skipped.
    if may_skip_link {
        walk_mut(&mut body, &mut |node| {
            if let Some(Op::Multicast { linked, .. }) = node.as_op_mut() {
                *linked = false;
            }
        });
    }
    kernel.body = body;
}

/// A chain of branches, with `op` on one of `candidates` in the place of `resource` in each.
pub(crate) fn for_each_candidate(
    op: &Op<Expr>,
    (resource, candidates): (&Expr, &[HandleId]),
    loc: Loc,
    arm: &mut dyn FnMut(Node) -> Vec<Node>,
) -> Vec<Node> {
    candidates.iter().rev().fold(Vec::new(), |otherwise, &handle| {
        let chosen = op.map(&mut |expr| if expr == resource { handle.expr() } else { expr.clone() });
        let then = arm(Node::effect(chosen, loc));
        let is_it = binary(BinOp::Eq, Ty::Resource, resource.clone(), handle.expr());
        if otherwise.is_empty() { then } else { vec![Node::branch(is_it, then, otherwise, loc)] }
    })
}

/// An operand of `op` that is chosen at run time, among resources that no one call can serve.
///
/// Buffers with the same pages differ only in a number, as do semaphores. Each tensor has an accessor of its own type.
fn mixed_operand(kernel: &MetalKernel, op: &Op<Expr>) -> Option<Expr> {
    if matches!(op, Op::Open { .. } | Op::Advance { .. }) {
        return None;
    }
    kernel.resource_operands(op).into_iter().filter(|operand| operand.constant().is_none()).rfind(|operand| {
        let first = &kernel.handles[kernel.representative(operand)];
        let mut handles = kernel.candidates(operand).into_iter().map(|handle| &kernel.handles[handle]);
        handles.any(|handle| matches!(handle.resource, Resource::Tensor(_)) || handle.pages != first.pages)
    })
}

fn by_resource(kernel: &MetalKernel, node: Node) -> Vec<Node> {
    let Some(op) = node.as_op() else { return vec![node] };
    let Some(resource) = mixed_operand(kernel, op) else { return vec![node] };
    let candidates = kernel.candidates(&resource);
    for_each_candidate(op, (&resource, &candidates), node.loc, &mut |arm| by_resource(kernel, arm))
}

/// The operands for which 0 means nothing in the model, and is undefined on the chip.
fn sizes(op: &Op<Expr>) -> Vec<&Expr> {
    match op {
        Op::Read { to: region, .. } | Op::Write { from: region, .. } | Op::Multicast { from: region, .. } => {
            vec![&region.count, &region.len]
        }
        Op::Zero { to, .. } | Op::Store { to, .. } => vec![&to.count],
        Op::Matmul(block) => vec![&block.rows, &block.columns],
        _ => Vec::new(),
    }
}
