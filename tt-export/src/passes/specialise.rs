//! Splits operations until each is one Metalium call: on one tensor, one kind of page, and at least one byte.

use tt_kernel_ir::ir::{Expr, Loc, Op, rewrite, walk_mut};
use tt_kernel_ir::scalar::{BinOp, Ty};

use crate::program::tree::Node;
use crate::program::{Handle, Kernel, Resource, binary, handle_expr};

pub(super) fn specialise(kernel: &mut Kernel) {
    let mut body = std::mem::take(&mut kernel.body);
    rewrite(&mut body, &mut |node| vec![by_resource(kernel, node)]);
    let mut may_skip_link = false;
    rewrite(&mut body, &mut |node| {
        let conditions = node.as_op().map(sizes).unwrap_or_default().into_iter();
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
    (resource, candidates): (&Expr, &[Handle]),
    loc: Loc,
    arm: &mut dyn FnMut(Node) -> Vec<Node>,
) -> Vec<Node> {
    candidates.iter().rev().fold(Vec::new(), |otherwise, &handle| {
        let chosen = op.map(&mut |expr| if expr == resource { handle_expr(handle) } else { expr.clone() });
        let then = arm(Node::effect(chosen, loc));
        let is_it = binary(BinOp::Eq, Ty::Resource, resource.clone(), handle_expr(handle));
        if otherwise.is_empty() { then } else { vec![Node::branch(is_it, then, otherwise, loc)] }
    })
}

/// Buffers with the same pages differ only in a number. Each tensor has an accessor of its own type.
fn by_resource(kernel: &Kernel, node: Node) -> Node {
    let Some(op) = node.as_op().filter(|op| !matches!(op, Op::Open { .. } | Op::Advance { .. })) else { return node };
    let mut unlike = None;
    op.map(&mut |expr| {
        if expr.ty(&kernel.vars) == Ty::Resource && expr.constant().is_none() {
            let candidates = kernel.candidates(expr);
            let differs = |&handle: &Handle| {
                let named = &kernel.handles[handle];
                matches!(named.resource, Resource::Tensor(_)) || named.pages != kernel.handles[candidates[0]].pages
            };
            if candidates.iter().any(differs) {
                unlike = Some((expr.clone(), candidates));
            }
        }
    });
    let Some((resource, candidates)) = unlike else { return node };
    let mut chain =
        for_each_candidate(op, (&resource, &candidates), node.loc, &mut |arm| vec![by_resource(kernel, arm)]);
    chain.pop().unwrap_or(node)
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
