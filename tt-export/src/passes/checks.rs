//! Drops the checks, which verification has shown to hold, and what else does nothing on a card.

use tt_kernel_ir::ir::{Expr, Op, Role, rewrite};

use super::{ALL_ROLES, Pass, Run};
use crate::program::MetalKernel;
use crate::program::tree::find_op;

pub(super) const PASS: Pass = Pass {
    name: "checks",
    roles: ALL_ROLES,
    run: Run::EachKernel(drop_checks),
    ensures: "each effect is one that its kernel's processor has a call for",
    find_violation: |kernel| find_op(&kernel.body, &|op| !has_call(op, kernel.role)),
    is_lasting: true,
};

fn drop_checks(kernel: &mut MetalKernel) {
    rewrite(&mut kernel.body, &mut |node| match node.as_op() {
        Some(Op::Index { .. } | Op::Slice { .. } | Op::Locate { .. } | Op::Cover(_) | Op::Keep(_)) => Vec::new(),
        _ => vec![node],
    });
}

/// Whether Metalium has a call for `op` in a kernel of this role.
fn has_call(op: &Op<Expr>, role: Role) -> bool {
    match op {
        Op::Open { .. }
        | Op::Advance { .. }
        | Op::Move { .. }
        | Op::Load { .. }
        | Op::Store { .. }
        | Op::Print(_)
        | Op::Fail(_) => true,
        Op::Acquire
        | Op::Commit
        | Op::Release
        | Op::Math { .. }
        | Op::Matmul(_)
        | Op::Vector(_)
        | Op::Sort(_)
        | Op::Pack { .. }
        | Op::PackRows(_)
        | Op::Tilize { .. }
        | Op::Untilize { .. } => role == Role::Compute,
        Op::Read { .. }
        | Op::Write { .. }
        | Op::Multicast { .. }
        | Op::Zero { .. }
        | Op::Barrier { .. }
        | Op::SetState { .. }
        | Op::SemaphoreLoad { .. }
        | Op::SemaphoreWait { .. }
        | Op::SemaphoreSet { .. }
        | Op::SemaphoreSend { .. }
        | Op::SemaphoreMulticast { .. } => role != Role::Compute,
        Op::Index { .. }
        | Op::Slice { .. }
        | Op::Locate { .. }
        | Op::Cover(_)
        | Op::Keep(_)
        | Op::Fabric(_)
        | Op::Opaque { .. } => false,
    }
}
