//! What is left of a kernel for a run that follows contents.

use tt_kernel_ir::ir::{Expr, FabricAction, Far, Op, Piece, Region, Side, Stmt, walk};
use tt_kernel_ir::scalar::Ty;
use tt_kernel_ir::syntax::Style;

/// An effect, unless it has no bearing on one core's pages.
pub(in crate::sample) fn followed_part(op: &Op<Expr>) -> Option<Op<Expr>> {
    match op {
        Op::Acquire | Op::Commit | Op::SemaphoreWait { .. } | Op::SemaphoreSet { .. } | Op::Print(_) => None,
        _ => Some(op.clone()),
    }
}

/// The effects that stand for a statement which a run skips, since it branches on loaded data.
///
/// A `Print` shows the run what decides the branch, which must not be garbage. A `Keep` of unknown pages makes it
/// forget a buffer or a tensor that the statement may write, and an `Opaque` everything.
pub(in crate::sample) fn stand_ins(stmt: &Stmt) -> Vec<Op<Expr>> {
    let mut deciding = Vec::new();
    stmt.for_each_expr(&mut |expr| deciding.push(Piece::Scalar(expr.clone(), Ty::Unknown, Style::Plain)));
    let mut ops = vec![Op::Print(deciding)];
    walk(std::slice::from_ref(stmt), &mut |inner| match inner.as_op().map(targets) {
        None => {}
        Some(Some(targets)) => ops.extend(targets.into_iter().map(forget)),
        Some(None) => ops.push(Op::Opaque { protocol: false }),
    });
    ops
}

fn forget(resource: &Expr) -> Op<Expr> {
    // A variable may be assigned in the statement itself.
    let resource = resource.param().map_or(Expr::UNKNOWN, Expr::resource);
    let unknown = || Expr::UNKNOWN;
    Op::Keep(Region {
        resource,
        side: Side::Back,
        first: unknown(),
        count: unknown(),
        offset: unknown(),
        len: unknown(),
    })
}

fn resource_of(far: &Far<Expr>) -> &Expr {
    match far {
        Far::Local(region) | Far::Core { region, .. } => &region.resource,
        Far::Page { tensor, .. } | Far::Bank { tensor, .. } => tensor,
    }
}

/// The buffers and tensors that an effect writes. It is `None` for one that may write DST, or anything.
pub(super) fn targets(op: &Op<Expr>) -> Option<Vec<&Expr>> {
    Some(match op {
        Op::Read { to, .. } | Op::Zero { to, .. } | Op::Store { to, .. } | Op::Keep(to) => vec![&to.resource],
        Op::Write { to, .. } => vec![resource_of(to)],
        Op::Multicast { from, into, .. } => vec![&into.as_ref().unwrap_or(from).resource],
        Op::Fabric(op) => match &op.action {
            FabricAction::Send(packet) => packet.to.iter().map(resource_of).collect(),
            FabricAction::Connect | FabricAction::Slot | FabricAction::Close => Vec::new(),
        },
        Op::Open { .. }
        | Op::Barrier { .. }
        | Op::Locate { .. }
        | Op::Cover(_)
        | Op::SemaphoreWait { .. }
        | Op::SemaphoreSet { .. }
        | Op::SemaphoreLoad { .. }
        | Op::SetState { .. }
        | Op::SemaphoreSend { .. }
        | Op::SemaphoreMulticast { .. }
        | Op::Load { .. }
        | Op::Index { .. }
        | Op::Slice { .. }
        | Op::Fail(_)
        | Op::Print(_) => Vec::new(),
        _ => return None,
    })
}
