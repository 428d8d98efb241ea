//! Circular buffers: wait, reserve, push and pop.

use std::collections::VecDeque;

use tt_kernel_ir::fault;
use tt_kernel_ir::ir::{Loc, Side};
use tt_kernel_ir::machine::Reg;

use super::memory::Run;
use super::task::Wait;
use super::turn::{Flow, Halt, Turn};
use crate::launch::Binding;
use crate::noc::Cycle;
use crate::order::{Clock, Thread};

/// One push or pop.
struct Handover {
    /// The end's count after it.
    total: u64,
    time: Cycle,
    clock: Clock,
}

#[derive(Default)]
pub(super) struct End {
    /// The pages pushed, or popped, so far.
    pub total: u64,
    cursor: u32,
    /// The pushes or pops that the other end has not needed yet.
    handovers: VecDeque<Handover>,
    /// How far the other end's total is known here.
    seen: u64,
    /// The thread that is blocked here, and the total that the other end must reach.
    waiter: Option<(Thread, u64)>,
    /// The last push or pop.
    pub last: Option<(Thread, Loc)>,
}

pub(super) struct Ring {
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
    fn ends(&mut self, side: Side) -> (&mut End, &mut End) {
        if side == Side::Front { (&mut self.front, &mut self.back) } else { (&mut self.back, &mut self.front) }
    }
}

impl Turn<'_, '_> {
    #[inline(always)]
    fn ring(&self, buffer: Reg) -> Flow<(usize, u32)> {
        match self.binding(buffer)? {
            Binding::Buffer(buffer) => Ok((buffer, self.ring_index(self.task.position(), buffer))),
            _ => Err(Halt::Undecided),
        }
    }

    /// `wait`, `reserve` and `grow_to`.
    #[inline(always)]
    pub fn open(&mut self, buffer: Reg, side: Side, count: u32) -> Flow {
        let (buffer, index) = self.ring(buffer)?;
        let ring = &mut self.world.rings[index as usize];
        let depth = ring.depth;
        if count > depth {
            return Err(fault::window_too_large(
                &self.world.placed.buffers[buffer].name,
                side,
                count.into(),
                depth.into(),
            )
            .into());
        }
        let (this, other) = ring.ends(side);
        let needed = (this.total + u64::from(count)).saturating_sub(if side == Side::Back { depth.into() } else { 0 });
        if needed > other.total {
            this.waiter = Some((self.task.thread, needed));
            return Err(Halt::Blocked(Wait::Pages { buffer, side, count }));
        }
        let mut ready = 0;
        // Only the handovers that this window needs order it: later ones may or may not have happened.
        while this.seen < needed
            && let Some(handover) = other.handovers.pop_front()
        {
            this.seen = handover.total;
            if this.seen >= needed {
                self.task.clock.join(&handover.clock);
                ready = handover.time;
            }
        }
        self.time_open(buffer, side, ready);
        Ok(())
    }

    /// `push` and `pop`.
    #[inline(always)]
    pub fn advance_ring(&mut self, buffer: Reg, side: Side, count: u32) -> Flow {
        let (buffer, index) = self.ring(buffer)?;
        let (depth, first) = (self.world.rings[index as usize].depth, self.world.rings[index as usize].cursor(side));
        if count == 0 {
            return Ok(());
        } else if first + count > depth {
            let (name, action) =
                (&self.world.placed.buffers[buffer].name, if side == Side::Front { "pop" } else { "push" });
            return Err(fault::crosses_end(name, action, first.into(), count.into(), depth.into()).into());
        }
        if self.world.events.is_shuffled() {
            self.catch_up()?;
        }
        self.check_settled(&Run { area: index, first, step: 1, count, bytes: 0..0 }, side)?;
        let (thread, time) = (self.task.thread, self.time_advance(buffer, side, count));
        let (this, other) = self.world.rings[index as usize].ends(side);
        this.total += u64::from(count);
        this.cursor = if first + count == depth { 0 } else { first + count };
        this.last = Some((thread, self.loc));
        this.handovers.push_back(Handover { total: this.total, time, clock: self.task.clock.release(thread) });
        if let Some((waiter, _)) = other.waiter.take_if(|(_, needed)| *needed <= this.total) {
            self.world.events.unblock(waiter);
        }
        Ok(())
    }
}
