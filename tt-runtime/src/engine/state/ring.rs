//! A circular buffer's two ends.

use std::collections::VecDeque;

use tt_kernel_ir::ir::{Loc, Side};

use crate::noc::Cycle;
use crate::order::{Clock, Thread};

/// One push or pop.
pub(crate) struct Handover {
    /// The end's count after it.
    pub total: u64,
    pub time: Cycle,
    pub clock: Clock,
}

#[derive(Default)]
pub(crate) struct End {
    /// The pages pushed, or popped, so far.
    pub total: u64,
    pub cursor: u32,
    /// The pushes or pops that the other end has not needed yet.
    pub handovers: VecDeque<Handover>,
    /// How far the other end's total is known here.
    pub seen: u64,
    /// The thread that is blocked here, and the total that the other end must reach.
    pub waiter: Option<(Thread, u64)>,
    /// The last push or pop.
    pub last: Option<(Thread, Loc)>,
}

pub(crate) struct Ring {
    pub depth: u32,
    pub front: End,
    pub back: End,
}

impl Ring {
    pub fn new(depth: u32) -> Self {
        Self { depth, front: End::default(), back: End::default() }
    }

    /// The pages that are pushed and not yet popped.
    pub fn filled(&self) -> u32 {
        (self.back.total - self.front.total) as u32
    }

    #[inline]
    pub fn cursor(&self, side: Side) -> u32 {
        if side == Side::Front { self.front.cursor } else { self.back.cursor }
    }

    /// The end on `side`, and the other.
    pub fn ends(&mut self, side: Side) -> (&mut End, &mut End) {
        if side == Side::Front { (&mut self.front, &mut self.back) } else { (&mut self.back, &mut self.front) }
    }
}
