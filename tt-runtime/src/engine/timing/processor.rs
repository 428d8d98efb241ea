//! The time of a task's processor: what it spends on instructions and transfers, and what it waits for.

use tt_kernel_ir::ir::{Barrier, Side};

use super::Timer;
use crate::launch::BufferId;
use crate::noc::{Cycle, Times};
use crate::order::ComputeSync;
use crate::profile::{Cause, Unit};

impl Timer<'_> {
    /// The processor's own work, which the history leaves out: there is some between any two effects.
    #[inline(always)]
    pub fn instructions(&mut self, cycles: Cycle) {
        *self.clock(Unit::Processor) += cycles;
        self.timeline.busy[Unit::Processor as usize] += cycles;
        self.recorder.add_instructions(self.line, cycles);
    }

    /// The end of a wait. The threads of a compute kernel do not all wait when it blocks on its core, so there only a
    /// reader or writer moves on to `now`.
    #[inline(always)]
    pub fn wake(&mut self, cause: Cause, now: Cycle) {
        if self.timeline.sync.is_none() || cause == Cause::Slot {
            self.stall(Unit::Processor, cause, now);
        }
    }

    /// A look at a buffer's counts or at a semaphore.
    #[inline(always)]
    pub fn handshake(&mut self) {
        self.instructions(self.timeline.costs.handshake);
    }

    /// A wait or reserve whose pages are there at `ready`.
    #[inline(always)]
    pub fn open(&mut self, buffer: BufferId, side: Side, ready: Cycle) {
        let cause = Cause::buffer(buffer, side);
        match (self.timeline.sync, side) {
            (None, _) => {
                self.stall(Unit::Processor, cause, ready);
                self.handshake();
            }
            (Some(sync), Side::Back) => {
                self.stall(Unit::Pack, cause, ready);
                *self.clock(Unit::Pack) += self.timeline.costs.handshake;
                if sync == ComputeSync::Both {
                    self.reborrow().wait_for(Unit::Processor, Unit::Pack);
                }
            }
            (Some(sync), Side::Front) => {
                // The wait costs nothing while the unpacker still has work.
                let now = self.timeline.now();
                *self.clock(Unit::Unpack) = now.max(*self.clock(Unit::Unpack));
                // What used L1 while the unpacker was idle did not hinder it.
                let idle = ready.saturating_sub(*self.clock(Unit::Unpack));
                self.timeline.conflicts = self.timeline.conflicts.saturating_sub(idle);
                self.stall(Unit::Unpack, cause, ready);
                *self.clock(Unit::Processor) = now.max(ready);
                if sync != ComputeSync::Free {
                    self.reborrow().wait_for(Unit::Pack, Unit::Processor);
                }
                self.handshake();
            }
        }
    }

    /// A push or pop. Returns when the other end can see it.
    #[inline(always)]
    pub fn advance(&mut self, buffer: BufferId, side: Side, count: u32) -> Cycle {
        self.store_fence();
        match (self.timeline.sync, side) {
            (None | Some(ComputeSync::Free), _) | (Some(ComputeSync::Forward), Side::Front) => {}
            (Some(ComputeSync::Both), Side::Front) => self.reborrow().wait_for(Unit::Processor, Unit::Pack),
            (Some(ComputeSync::Forward | ComputeSync::Both), Side::Back) => {
                self.reborrow().wait_for(Unit::Processor, Unit::Unpack);
                self.reborrow().wait_for(Unit::Pack, Unit::Processor);
            }
        }
        let time = if self.timeline.sync.is_some() && side == Side::Back {
            *self.clock(Unit::Pack) += self.timeline.costs.handshake;
            self.timeline.now().max(*self.clock(Unit::Pack))
        } else {
            self.handshake();
            self.timeline.now().max(*self.clock(Unit::Unpack))
        };
        self.recorder.add_pages(self.timeline.thread.core(), buffer, side, count, time);
        time
    }

    /// A copy for a rare call, so that the timer itself can stay in the host's registers.
    #[inline(always)]
    fn reborrow(&mut self) -> Timer<'_> {
        Timer { timeline: self.timeline, recorder: self.recorder, line: self.line }
    }

    /// One of compute's threads waits until another has come as far.
    #[cold]
    fn wait_for(mut self, waiter: Unit, other: Unit) {
        let reached = *self.clock(other) + self.timeline.costs.handshake;
        self.stall(waiter, Cause::Thread, reached);
        *self.clock(waiter) += self.timeline.costs.handshake;
    }

    /// A store can be overtaken by a push or a command to the NoC, so before those the kernel reads its last one back.
    #[inline(always)]
    pub fn store_fence(&mut self) {
        if self.timeline.has_stored {
            self.timeline.has_stored = false;
            self.load();
        }
    }

    /// The call that started a transfer.
    #[inline(always)]
    pub fn issue(&mut self, times: Times) {
        let now = self.timeline.now();
        self.stall(Unit::Processor, Cause::Network, now + times.held);
        self.occupy(Unit::Processor, now, times.issued - now - times.held);
    }

    /// A barrier whose last transfer completes at `done`, and which then takes `cycles`.
    #[inline(always)]
    pub fn barrier(&mut self, kind: Barrier, done: Cycle, cycles: Cycle) {
        self.stall(Unit::Processor, Cause::Barrier(kind), done);
        self.instructions(cycles);
    }

    /// A wait for a router's slot, which is free at `free`.
    pub fn slot(&mut self, free: Cycle) {
        self.stall(Unit::Processor, Cause::Slot, free);
        self.handshake();
    }

    #[inline(always)]
    pub fn load(&mut self) {
        self.instructions(self.timeline.costs.load);
    }

    pub fn stores(&mut self, words: u64) {
        self.timeline.note_store();
        self.occupy(Unit::Processor, 0, words * self.timeline.costs.store);
    }
}
