//! Blocks that go from step to step.

use tt_runtime::Code;

use super::{Block, TileBuilder};
use crate::tile::definition::{Node, Op, Phase};

/// A block of floats that goes from each step to the next.
#[derive(Clone, Copy)]
pub struct Carry<'p> {
    pub(super) program: &'p TileBuilder,
    pub(super) index: usize,
}

impl<'p> Carry<'p> {
    fn value(self, op: Op, phase: Phase) -> Block<'p> {
        let axes = self.program.definition.borrow().carries[self.index].axes;
        self.program.push(Node { op, operands: Vec::new(), axes, is_integer: false, phase })
    }

    /// What the last step left, or the initial value.
    pub fn get(self) -> Block<'p> {
        self.value(Op::Carried(self.index), Phase::Step)
    }

    /// Says what this step leaves. It does not change what [`get`](Self::get) gives in this step.
    pub fn set(self, next: Block<'p>) {
        let next = self.checked(next);
        self.program.definition.borrow_mut().carries[self.index].next = Some(next);
    }

    /// What the last of all steps left.
    pub fn last(self) -> Block<'p> {
        self.value(Op::Last(self.index), Phase::After)
    }

    /// For [`merge`](Self::merge): what a later part of the steps has left, having started from the initial value.
    pub fn later(self) -> Block<'p> {
        self.value(Op::Later(self.index), Phase::Step)
    }

    /// Says how to join [`get`](Self::get), for the earlier parts of the steps, and [`later`](Self::later). If every carry
    /// has this, the planner may give the parts to different cores. Merging with the initial values must change nothing.
    pub fn merge(self, merged: Block<'p>) {
        let merged = self.checked(merged);
        self.program.definition.borrow_mut().carries[self.index].merged = Some(merged);
    }

    fn checked(self, value: Block<'p>) -> usize {
        let value = self.program.own(value);
        let axes = self.program.definition.borrow().carries[self.index].axes;
        value.check_kind("a carry", false);
        self.program.check_fits(value.node().axes, axes, "a carry");
        if value.node().phase == Phase::After {
            self.program.refuse(Code::Declaration, "a carry is set from a last value", "use `get` within the steps");
        }
        value.id
    }
}
