//! Keeps a kernel's transaction ids apart from the one that all its other transfers carry.
//!
//! The NoC counts each id's outstanding packets in eight bits, and whatever has no id counts under 0. Enough of those
//! wrap that counter, so a barrier on it may pass early. A multicast counts up once and down for each receiver, after
//! which such a barrier may never pass.

use tt_kernel_ir::ir::{Expr, Op, walk_mut};
use tt_kernel_ir::scalar::{BinOp, Ty};

use crate::program::{Kernel, binary};

/// What id 0 goes out as. If the kernel also uses this id, a barrier on either waits for both, which only costs time.
const STAND_IN: u32 = 15;

pub(super) fn keep_clear_of_zero(kernel: &mut Kernel) {
    let mut body = std::mem::take(&mut kernel.body);
    walk_mut(&mut body, &mut |node| {
        if let Some(Op::Read { id: Some(id), .. } | Op::Write { id: Some(id), .. } | Op::Barrier { id: Some(id), .. }) =
            node.as_op_mut()
        {
            if kernel.always(id, |id| id == 0) {
                *id = Expr::u32(STAND_IN);
            } else if !kernel.always(id, |id| id != 0) {
                let is_zero = binary(BinOp::Eq, Ty::U32, id.clone(), Expr::u32(0));
                *id = Expr::select(is_zero, Expr::u32(STAND_IN), id.clone());
            }
        }
    });
    kernel.body = body;
}
