//! Circular buffers: wait, reserve, push and pop.

use tt_kernel_ir::fault;
use tt_kernel_ir::ir::Side;
use tt_kernel_ir::machine::Reg;

use super::state::{Handover, State, Wait};
use super::turn::{Flow, Turn, Unknown};
use crate::launch::Binding;

impl Turn<'_, '_> {
    #[inline(always)]
    fn ring(&self, buffer: Reg) -> Result<(usize, u32), Unknown> {
        match self.binding(buffer)? {
            Binding::Buffer(buffer) => Ok((buffer, self.task.ring(buffer))),
            _ => Err(Unknown),
        }
    }

    /// `wait`, `reserve` and `grow_to`.
    #[inline(always)]
    pub fn open(&mut self, buffer: Reg, side: Side, count: Reg) -> Flow {
        let (count, (buffer, index)) = (self.number(count)?, self.ring(buffer)?);
        let ring = &mut self.world.rings[index as usize];
        let depth = ring.depth;
        if count > depth {
            let name = &self.world.placed.buffers[buffer].name;
            return Err(fault::window_too_large(name, side, count.into(), depth.into()).into());
        }
        let needed = ring.needed(side, count);
        if self.task.ports.iter().any(|port| port.link.is_some()) {
            self.check_wait_in_link(index, side, count)?;
        }
        let ring = &mut self.world.rings[index as usize];
        let (this, other) = ring.ends(side);
        if needed > other.done.total {
            this.waiter = Some((self.task.thread, needed));
            return self.block(State::Blocked(Wait::Pages { buffer, side, count }));
        }
        // Only the handovers that this window needs order it: later ones may or may not have happened.
        let mut ready = 0;
        if let Some(handover) = ring.see(side, needed) {
            self.task.learn(side, &handover.clock);
            ready = handover.time;
        }
        self.time_open(buffer, side, ready);
        Ok(())
    }

    #[cold]
    fn check_wait_in_link(&mut self, ring: u32, side: Side, count: u32) -> Flow {
        let ring = &mut self.world.rings[ring as usize];
        let is_own = ring.ends(side).1.last.is_some_and(|(thread, _)| thread == self.task.thread);
        if is_own || ring.has_seen(side, count) {
            Ok(())
        } else {
            self.check_not_holding_path("waits for another kernel")
        }
    }

    /// `push` and `pop`.
    #[inline(always)]
    pub fn advance_ring(&mut self, buffer: Reg, side: Side, count: Reg) -> Flow {
        let (count, (buffer, index)) = (self.number(count)?, self.ring(buffer)?);
        let (depth, first) = (self.world.rings[index as usize].depth, self.world.rings[index as usize].cursor(side));
        if count == 0 {
            return Ok(());
        } else if first + count > depth {
            let (name, action) =
                (&self.world.placed.buffers[buffer].name, if side == Side::Front { "pop" } else { "push" });
            return Err(fault::crosses_end(name, action, first.into(), count.into(), depth.into()).into());
        } else if !self.world.rings[index as usize].has_seen(side, count) {
            // Only a window whose length is unknown lets such a count through.
            return Err(Unknown.into());
        }
        if self.world.events.is_shuffled() {
            self.catch_up()?;
        }
        if !self.task.ports.iter().all(|port| port.is_idle()) {
            self.check_settled(index, first..first + count, side)?;
        }
        let (thread, time) = (self.task.thread, self.time_advance(buffer, side, count));
        if side == Side::Front {
            self.world.memory.areas[index as usize].pop(first..first + count);
        }
        let ring = &mut self.world.rings[index as usize];
        let (publisher, clock) = self.task.publish(side);
        if self.world.has_remote_pages {
            ring.remember(side, publisher, clock.get(publisher));
        }
        ring.hand_over(side, Handover { pages: count, time, clock });
        let (this, other) = ring.ends(side);
        this.last = Some((thread, self.loc));
        if let Some((waiter, _)) = other.waiter.take_if(|(_, needed)| *needed <= this.done.total) {
            self.world.events.unblock(waiter);
        }
        Ok(())
    }
}
