//! Keeps a kernel's transaction ids apart from the one that all its other transfers carry.
//!
//! The NoC counts each id's outstanding packets in eight bits, and whatever has no id counts under 0. Enough of those
//! wrap that counter, so a barrier on it may pass early. A multicast counts up once and down for each receiver, after
//! which such a barrier may never pass.

use tt_kernel_ir::ir::{Expr, Op, walk_mut};
use tt_kernel_ir::scalar::{BinOp, Ty};

use super::{DATA_MOVERS, Pass, Run};
use crate::program::tree::find_op;
use crate::program::{MetalKernel, binary};

pub(super) const PASS: Pass = Pass {
    name: "transactions",
    roles: DATA_MOVERS,
    run: Run::EachKernel(keep_clear_of_zero),
    ensures: "no transaction id is 0",
    find_violation: |kernel| find_op(&kernel.body, &|op| has_id_zero(kernel, op)),
    is_lasting: true,
};

/// What id 0 goes out as. If the kernel also uses this id, a barrier on either waits for both, which only costs time.
const STAND_IN: u32 = 15;

fn keep_clear_of_zero(kernel: &mut MetalKernel) {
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

fn has_id_zero(kernel: &MetalKernel, op: &Op<Expr>) -> bool {
    let (Op::Read { id: Some(id), .. } | Op::Write { id: Some(id), .. } | Op::Barrier { id: Some(id), .. }) = op else {
        return false;
    };
    kernel.values(id).is_some_and(|ids| ids.contains(&0))
}
