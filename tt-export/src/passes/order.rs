//! Enforces the orders within a kernel that its verdict relies on, and that the chip does not give by itself.

use tt_kernel_ir::ir::{Op, Side, rewrite};
use tt_runtime::__private::ComputeSync;

use super::flow::{Knowledge, rewrite_with};
use crate::program::tree::Node;
use crate::program::{Kernel, Setup};

/// Makes compute's unpacker and packer wait for each other: the one that did not make a wait or reserve after it, and
/// the one that makes a push or pop before it.
pub(super) fn await_threads(kernel: &mut Kernel, sync: ComputeSync) {
    let awaits = |unpacker: bool| sync >= if unpacker { ComputeSync::Forward } else { ComputeSync::Both };
    rewrite(&mut kernel.body, &mut |node| match node.as_op() {
        Some(&Op::Open { side, .. }) if awaits(side == Side::Front) => {
            let wait = Node::effect(Setup::Await { unpacker: side == Side::Front, drains: false }, node.loc);
            vec![node, wait]
        }
        Some(&Op::Advance { side, .. }) if awaits(side == Side::Back) => {
            vec![Node::effect(Setup::Await { unpacker: side == Side::Back, drains: true }, node.loc), node]
        }
        _ => vec![node],
    });
}

/// Whether a store to L1 may still be on its way.
#[derive(Clone, PartialEq)]
struct HasStored(bool);

impl Knowledge for HasStored {
    fn meet(&mut self, other: &Self) {
        self.0 |= other.0;
    }

    fn step(&mut self, _: &Kernel, node: &Node) {
        self.0 =
            matches!(node.as_op(), Some(Op::Store { .. } | Op::SemaphoreSet { .. })) || self.0 && !can_overtake(node);
    }
}

/// These write registers, and a processor's stores to two regions of memory may arrive in either order.
fn can_overtake(node: &Node) -> bool {
    use Op::*;
    matches!(
        node.as_op(),
        Some(
            Advance { .. }
                | Read { .. }
                | Write { .. }
                | Multicast { .. }
                | Zero { .. }
                | SemaphoreSend { .. }
                | SemaphoreMulticast { .. }
        )
    )
}

/// Makes a reader or writer wait for its stores before anything that lets another agent see them.
pub(super) fn settle_stores(kernel: &mut Kernel) {
    let mut body = std::mem::take(&mut kernel.body);
    rewrite_with(kernel, &mut body, HasStored(false), &mut |node, before| match before.0 && can_overtake(&node) {
        true => vec![Node::effect(Setup::SettleStores, node.loc), node],
        false => vec![node],
    });
    kernel.body = body;
}
