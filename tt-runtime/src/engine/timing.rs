//! The time of a task: what its processor spends on instructions and transfers, and what it waits for.

use tt_kernel_ir::ir::{Barrier, Side};

use super::state::{State, Wait};
use super::turn::Turn;
use crate::noc::{Cycle, Times};
use crate::order::ComputeSync;
use crate::profile::{Activity, Cause, Span, Unit};

impl Turn<'_, '_> {
    #[inline]
    pub(super) fn clock(&mut self, unit: Unit) -> &mut Cycle {
        &mut self.task.timeline.clocks[unit as usize]
    }

    /// Keeps `unit` at work on the current line for `cycles`, from `start` or as soon after as it is free.
    #[inline(always)]
    pub(super) fn occupy(&mut self, unit: Unit, start: Cycle, cycles: Cycle) {
        let start = start.max(*self.clock(unit));
        self.task.timeline.busy[unit as usize] += cycles;
        self.note(unit, Activity::Work, start, start + cycles);
    }

    /// Holds `unit` on the current line until `end`.
    #[inline(always)]
    pub(super) fn stall(&mut self, unit: Unit, cause: Cause, end: Cycle) {
        let start = *self.clock(unit);
        if end > start {
            self.note(unit, Activity::Stall(cause), start, end);
        }
    }

    #[inline(always)]
    fn note(&mut self, unit: Unit, activity: Activity, start: Cycle, end: Cycle) {
        *self.clock(unit) = end;
        let line = self.task.timeline.first_line + self.loc.index() as u32;
        self.world.recorder.add(Span { thread: self.task.thread, line, unit, activity, start, end });
    }

    /// The processor's own work, which the timeline leaves out: there is some between any two effects.
    #[inline]
    pub fn time_instructions(&mut self, cycles: Cycle) {
        let timeline = &mut self.task.timeline;
        timeline.clocks[Unit::Processor as usize] += cycles;
        timeline.busy[Unit::Processor as usize] += cycles;
        self.world.recorder.add_instructions(timeline.first_line + self.loc.index() as u32, cycles);
    }

    /// The threads of a compute kernel do not all wait when it blocks, so only a reader or writer moves on to now.
    #[inline]
    pub fn time_resume(&mut self) {
        let (State::Blocked(wait), Some(effect)) = (self.task.state, self.task.pending) else {
            if let (State::NoSlot, Some(effect)) = (self.task.state, self.task.pending) {
                self.loc = effect.loc;
                return self.stall(Unit::Processor, Cause::Slot, self.world.events.now);
            }
            // Later chips, and a shuffled schedule, start tasks late.
            return *self.clock(Unit::Processor) = self.task.timeline.now().max(self.world.events.now);
        };
        self.loc = effect.loc;
        let cause = match wait {
            Wait::Pages { buffer, side, .. } => Cause::buffer(buffer, side),
            Wait::Semaphore { semaphore, .. } => Cause::Semaphore(semaphore as u16),
        };
        if !self.task.timeline.is_compute {
            self.stall(Unit::Processor, cause, self.world.events.now);
        }
    }

    #[inline]
    pub fn time_handshake(&mut self) {
        self.time_instructions(self.task.timeline.costs.handshake);
    }

    /// A wait or reserve whose pages are there at `ready`.
    #[inline(always)]
    pub fn time_open(&mut self, buffer: usize, side: Side, ready: Cycle) {
        let cause = Cause::buffer(buffer, side);
        if !self.task.timeline.is_compute {
            self.stall(Unit::Processor, cause, ready);
        } else if side == Side::Back {
            self.stall(Unit::Pack, cause, ready);
            *self.clock(Unit::Pack) += self.task.timeline.costs.handshake;
            if self.world.start.sync == ComputeSync::Both {
                self.time_await(Unit::Processor, Unit::Pack);
            }
            return;
        } else {
            // The wait costs nothing while the unpacker still has work.
            let now = self.task.timeline.now();
            *self.clock(Unit::Unpack) = now.max(*self.clock(Unit::Unpack));
            self.stall(Unit::Unpack, cause, ready);
            *self.clock(Unit::Processor) = now.max(ready);
            if self.world.start.sync != ComputeSync::Free {
                self.time_await(Unit::Pack, Unit::Processor);
            }
        }
        self.time_handshake();
    }

    /// A push or pop. Returns when the other end can see it.
    #[inline(always)]
    pub fn time_advance(&mut self, buffer: usize, side: Side, count: u32) -> Cycle {
        self.time_store_fence();
        match (self.world.start.sync, side) {
            (ComputeSync::Free, _) | (ComputeSync::Forward, Side::Front) => {}
            _ if !self.task.timeline.is_compute => {}
            (_, Side::Front) => self.time_await(Unit::Processor, Unit::Pack),
            (_, Side::Back) => {
                self.time_await(Unit::Processor, Unit::Unpack);
                self.time_await(Unit::Pack, Unit::Processor);
            }
        }
        let time = if self.task.timeline.is_compute && side == Side::Back {
            *self.clock(Unit::Pack) += self.task.timeline.costs.handshake;
            self.task.timeline.now().max(*self.clock(Unit::Pack))
        } else {
            self.time_handshake();
            self.task.timeline.now().max(*self.clock(Unit::Unpack))
        };
        self.world.recorder.add_pages(self.task.position(), buffer, side, count, time);
        time
    }

    /// One of compute's threads waits until another has come as far.
    #[cold]
    fn time_await(&mut self, waiter: Unit, other: Unit) {
        let reached = *self.clock(other) + self.task.timeline.costs.handshake;
        self.stall(waiter, Cause::Thread, reached);
        *self.clock(waiter) += self.task.timeline.costs.handshake;
    }

    /// A store can be overtaken by a push or a command to the NoC, so before those the kernel reads its last one back.
    #[inline(always)]
    pub fn time_store_fence(&mut self) {
        if self.task.has_stored {
            self.task.has_stored = false;
            self.time_load();
        }
    }

    /// The call that started a transfer.
    #[inline(always)]
    pub fn time_issue(&mut self, times: Times) {
        let now = self.task.timeline.now();
        self.stall(Unit::Processor, Cause::Network, now + times.held);
        self.occupy(Unit::Processor, now, times.issued - now - times.held);
    }

    /// A barrier whose last transfer completes at `done`.
    #[inline]
    pub fn time_barrier(&mut self, kind: Barrier, done: Cycle) {
        let end = self.world.networks[0].barrier(self.task.timeline.now(), done);
        self.stall(Unit::Processor, Cause::Barrier(kind), done);
        self.time_instructions(end - self.task.timeline.now());
    }

    pub fn time_load(&mut self) {
        self.time_instructions(self.task.timeline.costs.load);
    }

    pub fn time_stores(&mut self, words: u64) {
        self.task.has_stored = true;
        self.occupy(Unit::Processor, 0, words * self.task.timeline.costs.store);
    }
}
