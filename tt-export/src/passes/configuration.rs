//! What the set-up calls so far have left in the hardware, and how one call undoes another.

use tt_kernel_ir::TileOp;

use super::flow::Knowledge;
use crate::program::tree::{Node, as_setup, changes};
use crate::program::{MetalKernel, MetaliumOp, ReduceAxis, Setup, SetupBuffer};

/// A part of the configuration that one call sets. Hoisted calls run in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Part {
    Formats,
    Matrix,
    Vector,
    PackFormat,
    Mask,
    Accumulate,
    Relu,
}

impl Part {
    /// The part that `setup` sets. A call that has none is never moved or left out.
    pub fn of(setup: &Setup) -> Option<Self> {
        Some(match setup {
            Setup::Formats(_) => Self::Formats,
            Setup::Matrix { .. } | Setup::MatmulBlock { .. } => Self::Matrix,
            Setup::Vector { .. } | Setup::Routines | Setup::Sort => Self::Vector,
            Setup::PackFormat(_) => Self::PackFormat,
            Setup::Mask(_) => Self::Mask,
            Setup::Accumulate(_) => Self::Accumulate,
            Setup::Relu(_) => Self::Relu,
            Setup::Startup { .. }
            | Setup::BeginRelayout(_)
            | Setup::EndRelayout(_)
            | Setup::Follow { .. }
            | Setup::Await { .. }
            | Setup::SettleStores => return None,
        })
    }
}

/// For each [`Part`], the call whose effect is known to stand.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Configuration([Option<Setup>; 7]);

/// How a kernel finds the packer, and must leave it.
pub(super) const PLAIN_PACKER: [Setup; 3] = [Setup::Mask(None), Setup::Accumulate(false), Setup::Relu(false)];

/// Whether the init of an operation that reads tiles and that of one that reads none can stand together. The others
/// share address modes and the replay buffer.
fn stand_together(with_tiles: &Setup, without: &Setup) -> bool {
    let Setup::Matrix { op, .. } = with_tiles else { return false };
    // This one runs on the matrix unit itself.
    if matches!(without, Setup::Vector { op: TileOp::TransposeSlot, .. }) {
        return false;
    }
    ["tile_move_copy.h", "eltwise_binary.h", "bcast.h"].iter().any(|family| op.calls().header.ends_with(family))
}

fn reduction(init: &Setup) -> Option<ReduceAxis> {
    if let Setup::Matrix { op, .. } = init { ReduceAxis::of(*op) } else { None }
}

impl Configuration {
    pub fn holds(&self, setup: &Setup) -> bool {
        Part::of(setup).is_some_and(|part| self.0[part as usize].as_ref() == Some(setup))
    }

    /// The buffer that the standing init names as its target.
    pub fn reduction_target(&self) -> Option<SetupBuffer> {
        if let Some(Setup::Matrix { out, .. }) = self.0[Part::Matrix as usize] { Some(out) } else { None }
    }

    /// Takes in `setup`, which is left out if it already holds.
    pub fn apply(&mut self, setup: &Setup) {
        if self.holds(setup) {
            return;
        }
        match setup {
            Setup::Startup { sources, out } => {
                self.set(Setup::Formats(*sources));
                self.set(Setup::PackFormat(SetupBuffer { direct: false, ..*out }));
                for setup in PLAIN_PACKER {
                    self.set(setup);
                }
            }
            Setup::Formats(_) => self.forget(Part::Matrix, |_| true),
            Setup::Matrix { .. } | Setup::MatmulBlock { .. } => {
                self.forget(Part::Vector, |init| !stand_together(setup, init));
                if let Some(axis) = reduction(setup) {
                    self.set(Setup::Mask(Some(axis)));
                }
            }
            Setup::Vector { .. } | Setup::Routines | Setup::Sort => {
                self.forget(Part::Matrix, |init| !stand_together(init, setup))
            }
            // The format and the accumulation share a register.
            Setup::PackFormat(_) => self.forget(Part::Accumulate, |old| *old == Setup::Accumulate(true)),
            // Clearing the mask is a reduction's uninit.
            Setup::Mask(None) => self.forget(Part::Matrix, |init| reduction(init).is_some()),
            Setup::BeginRelayout(_) | Setup::EndRelayout(_) => {
                self.forget(Part::Matrix, |_| true);
                self.forget(Part::Vector, |_| true);
            }
            Setup::Mask(Some(_)) | Setup::Accumulate(_) | Setup::Relu(_) => {}
            Setup::Follow { .. } | Setup::Await { .. } | Setup::SettleStores => {}
        }
        self.set(setup.clone());
    }

    fn set(&mut self, setup: Setup) {
        if let Some(part) = Part::of(&setup) {
            self.0[part as usize] = Some(setup);
        }
    }

    fn forget(&mut self, part: Part, undone: impl FnOnce(&Setup) -> bool) {
        self.0[part as usize].take_if(|standing| undone(standing));
    }
}

impl Knowledge for Configuration {
    fn meet(&mut self, other: &Self) {
        for (own, other) in self.0.iter_mut().zip(&other.0) {
            own.take_if(|own| other.as_ref() != Some(own));
        }
    }

    fn step(&mut self, _: &MetalKernel, node: &Node) {
        if let Some(setup) = as_setup(node) {
            self.apply(setup);
        } else if node.assigned().is_some() {
            let assignment = std::slice::from_ref(node);
            self.forget(Part::Matrix, |init| init.operands().iter().any(|operand| changes(assignment, operand)));
        }
    }
}
