//! Gives each pack the mask of the reduction that its slot holds.
//!
//! Metalium's mask belongs to the packer, and the DSL's to the slot. Where the paths to a pack disagree about its slot,
//! the kernel keeps track at run time.
//!
//! A forward analysis finds, for each slot, the set of masks that it may need. A pack whose set has one member gets
//! that mask. Any other gets a chain of branches on the array `reduced_axis`, which each deciding operation then sets.

use tt_kernel_ir::Effect;
use tt_kernel_ir::ir::{Expr, Inputs, Loc, Op, VarId, rewrite};
use tt_kernel_ir::scalar::{BinOp, Ty, Word};

use super::flow::{Knowledge, find_with, rewrite_with};
use super::{COMPUTE, Pass, Run};
use crate::program::tree::{Node, as_setup};
use crate::program::{MetalKernel, ReduceAxis, Setup, binary};

pub(super) const PASS: Pass = Pass {
    name: "masks",
    roles: COMPUTE,
    run: Run::EachKernel(attach_masks),
    ensures: "a mask is set just before each pack",
    find_violation,
    is_lasting: false,
};

/// The masks, in the order of their numbers at run time.
const MASKS: [Option<ReduceAxis>; 4] =
    [None, Some(ReduceAxis::Row), Some(ReduceAxis::Column), Some(ReduceAxis::Scalar)];
/// The slot holds zeros, which every mask packs alike.
const BLANK: u8 = 1 << MASKS.len();
const UNMASKED: u8 = 1;

/// For each slot, a bit for each of [`MASKS`] that it may need, and [`BLANK`].
#[derive(Clone, PartialEq)]
struct Slots([u8; 16]);

fn number(mask: Option<ReduceAxis>) -> usize {
    MASKS.iter().position(|known| *known == mask).expect("every mask is listed")
}

/// The slot whose mask `node` decides, and that mask.
fn decided(node: &Node) -> Option<(&Expr, Option<ReduceAxis>)> {
    let Some(Op::Math { op, slot, .. }) = node.as_op() else { return None };
    (op.effect() == Effect::Overwrites || ReduceAxis::of(*op).is_some()).then(|| (slot, ReduceAxis::of(*op)))
}

/// The slots that `slot` may be.
fn reached(kernel: &MetalKernel, slot: &Expr) -> Vec<usize> {
    let values = kernel.values(slot);
    (0..16).filter(|&index| values.as_ref().is_none_or(|values| values.contains(&(index as Word)))).collect()
}

impl Slots {
    fn update(&mut self, slots: &[usize], new: impl Fn(u8) -> u8) {
        for &slot in slots {
            let kept = if slots.len() == 1 { 0 } else { self.0[slot] };
            self.0[slot] = kept | new(self.0[slot]);
        }
    }
}

impl Knowledge for Slots {
    fn meet(&mut self, other: &Self) {
        for (own, other) in self.0.iter_mut().zip(other.0) {
            *own |= other;
        }
    }

    fn step(&mut self, kernel: &MetalKernel, node: &Node) {
        let written = |old: u8| if old & BLANK == 0 { old } else { old & !BLANK | UNMASKED };
        match (node.as_op(), decided(node)) {
            (_, Some((slot, mask))) => self.update(&reached(kernel, slot), |_| 1 << number(mask)),
            (Some(Op::Acquire), _) => self.0.fill(BLANK),
            (Some(Op::Math { slot, inputs: Inputs::Tile(_) | Inputs::Tiles(..), .. }), _) => {
                self.update(&reached(kernel, slot), written);
            }
            (Some(Op::Vector(call)), _) => {
                for slot in &call.outputs {
                    self.update(&reached(kernel, slot), written);
                }
            }
            (Some(Op::Matmul(block)), _) => {
                let count = kernel.values(&binary(BinOp::Mul, Ty::U32, block.rows.clone(), block.columns.clone()));
                let most = count.and_then(|counts| counts.into_iter().max()).unwrap_or(Word::MAX);
                for slot in self.0.iter_mut().take(most.min(16) as usize) {
                    *slot |= written(*slot);
                }
            }
            _ => {}
        }
    }
}

fn attach_masks(kernel: &mut MetalKernel) {
    let capacity = kernel.dst.capacity();
    let tracker = kernel.new_var("reduced_axis", Ty::U8, Some(capacity));
    let mut body = std::mem::take(&mut kernel.body);
    let mut tracked = false;
    rewrite_with(kernel, &mut body, Slots([BLANK; 16]), &mut |node, slots| {
        let Some(Op::Pack { slot, .. }) = node.as_op() else { return vec![node] };
        let needed = reached(kernel, slot).into_iter().fold(0, |needed, slot| needed | slots.0[slot]);
        let masks = MASKS.into_iter().filter(|mask| needed & 1 << number(*mask) != 0);
        let mut chain = Vec::new();
        for mask in masks {
            let set = vec![Node::effect(Setup::Mask(mask), node.loc)];
            let held = Expr::Element(tracker, Box::new(slot.clone()));
            let is_it = binary(BinOp::Eq, Ty::U8, held, Expr::Const(number(mask) as Word, Ty::U8));
            tracked |= !chain.is_empty();
            chain = if chain.is_empty() { set } else { vec![Node::branch(is_it, set, chain, node.loc)] };
        }
        if chain.is_empty() {
            chain.push(Node::effect(Setup::Mask(None), node.loc));
        }
        chain.push(node);
        chain
    });
    if tracked {
        track(kernel, &mut body, tracker);
    }
    kernel.body = body;
}

/// Keeps the number of each slot's mask in the array `tracker`.
fn track(kernel: &mut MetalKernel, body: &mut Vec<Node>, tracker: VarId) {
    rewrite(body, &mut |node| {
        let record =
            |slot, mask| Node::assign(tracker, Some(slot), Expr::Const(number(mask) as Word, Ty::U8), node.loc);
        let bookkeeping = match (node.as_op(), decided(&node)) {
            (_, Some((slot, mask))) => record(slot.clone(), mask),
            (Some(Op::Acquire), _) => {
                kernel.repeat("slot", Expr::u32(kernel.dst.capacity()), node.loc, |slot| record(slot, None))
            }
            _ => return vec![node],
        };
        vec![node, bookkeeping]
    });
}

/// Whether every path has set a mask since the last operation.
#[derive(Clone, PartialEq)]
struct HasMask(bool);

impl Knowledge for HasMask {
    fn meet(&mut self, other: &Self) {
        self.0 &= other.0;
    }

    fn step(&mut self, _: &MetalKernel, node: &Node) {
        self.0 = matches!(as_setup(node), Some(Setup::Mask(_))) || self.0 && node.as_op().is_none();
    }
}

fn find_violation(kernel: &MetalKernel) -> Option<Loc> {
    find_with(kernel, HasMask(false), &mut |node, has_mask| {
        matches!(node.as_op(), Some(Op::Pack { .. })) && !has_mask.0
    })
}
