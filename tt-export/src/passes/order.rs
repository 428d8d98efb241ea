//! Enforces the orders within a kernel that its verdict relies on, and that the chip does not give by itself.

use tt_kernel_ir::ir::{Loc, Op, Side, rewrite};
use tt_runtime::__private::ComputeSync;

use super::flow::{Knowledge, find_with, rewrite_with};
use super::{COMPUTE, DATA_MOVERS, Pass, Run};
use crate::program::tree::{Node, as_setup, find_at};
use crate::program::{MetalKernel, Setup};

pub(super) const AWAIT_THREADS: Pass = Pass {
    name: "await_threads",
    roles: COMPUTE,
    run: Run::EachKernel(await_threads),
    ensures: "the unpacker and the packer wait for each other wherever the verdict relies on it",
    find_violation: find_missing_await,
    is_lasting: false,
};

pub(super) const SETTLE_STORES: Pass = Pass {
    name: "settle_stores",
    roles: DATA_MOVERS,
    run: Run::EachKernel(settle_stores),
    ensures: "no transfer, push or pop can overtake a store",
    find_violation: |kernel| find_with(kernel, HasStored(false), &mut |node, before| before.0 && can_overtake(node)),
    is_lasting: false,
};

/// Makes compute's unpacker and packer wait for each other: the one that did not make a wait or reserve after it, and
/// the one that makes a push or pop before it.
fn await_threads(kernel: &mut MetalKernel) {
    let sync = kernel.sync;
    rewrite(&mut kernel.body, &mut |node| {
        let Some(setup) = needed_await(&node, sync) else { return vec![node] };
        let wait = Node::effect(setup, node.loc);
        if is_open(&node) { vec![node, wait] } else { vec![wait, node] }
    });
}

fn needed_await(node: &Node, sync: ComputeSync) -> Option<Setup> {
    let unpacker = match node.as_op()? {
        Op::Open { side, .. } => *side == Side::Front,
        Op::Advance { side, .. } => *side == Side::Back,
        _ => return None,
    };
    let least = if unpacker { ComputeSync::Forward } else { ComputeSync::Both };
    (sync >= least).then_some(Setup::Await { unpacker, drains: !is_open(node) })
}

fn is_open(node: &Node) -> bool {
    matches!(node.as_op(), Some(Op::Open { .. }))
}

fn find_missing_await(kernel: &MetalKernel) -> Option<Loc> {
    find_at(&kernel.body, &|block, position| {
        let node = &block[position];
        let neighbour = if is_open(node) { block.get(position + 1) } else { block[..position].last() };
        needed_await(node, kernel.sync).is_some_and(|needed| neighbour.and_then(as_setup) != Some(&needed))
    })
}

/// Whether a store to L1 may still be on its way.
#[derive(Clone, PartialEq)]
struct HasStored(bool);

impl Knowledge for HasStored {
    fn meet(&mut self, other: &Self) {
        self.0 |= other.0;
    }

    fn step(&mut self, _: &MetalKernel, node: &Node) {
        let stores = matches!(node.as_op(), Some(Op::Store { .. } | Op::SemaphoreSet { .. }));
        let settles = can_overtake(node) || as_setup(node) == Some(&Setup::SettleStores);
        self.0 = stores || self.0 && !settles;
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
fn settle_stores(kernel: &mut MetalKernel) {
    let mut body = std::mem::take(&mut kernel.body);
    rewrite_with(kernel, &mut body, HasStored(false), &mut |node, before| match before.0 && can_overtake(&node) {
        true => vec![Node::effect(Setup::SettleStores, node.loc), node],
        false => vec![node],
    });
    kernel.body = body;
}
