//! Drops the checks, which verification has shown to hold, and what else does nothing on a card.

use tt_kernel_ir::ir::{Expr, FabricAction, Op, Role, rewrite};

use super::{ALL_ROLES, Pass, Run};
use crate::program::MetalKernel;
use crate::program::tree::{find_op, is_stated_range};

pub(super) const PASS: Pass = Pass {
    name: "checks",
    roles: ALL_ROLES,
    run: Run::EachKernel(drop_checks),
    ensures: "each effect is one that its kernel's processor has a call for",
    find_violation: |kernel| find_op(&kernel.body, &|op| !has_call(op, kernel.role)),
    is_lasting: true,
};

fn drop_checks(kernel: &mut MetalKernel) {
    let reports_loads = kernel.reports_loads;
    rewrite(&mut kernel.body, &mut |node| match node.as_op() {
        // Data decide this one, so verification has not shown it.
        Some(op) if reports_loads && is_stated_range(op) => vec![node],
        Some(Op::Index { .. } | Op::Slice { .. } | Op::Locate { .. } | Op::Cover(_) | Op::Keep(_)) => Vec::new(),
        // Each send waits for its slot.
        Some(Op::Fabric(op)) if op.action == FabricAction::Slot => Vec::new(),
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
        Op::Fabric(op) => role != Role::Compute && op.action != FabricAction::Slot,
        Op::Slice { .. } => is_stated_range(op),
        Op::Index { .. } | Op::Locate { .. } | Op::Cover(_) | Op::Keep(_) | Op::Opaque { .. } => false,
    }
}
