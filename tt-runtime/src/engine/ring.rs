//! Circular buffers: wait, reserve, push and pop.

use tt_kernel_ir::fault;
use tt_kernel_ir::ir::Side;
use tt_kernel_ir::machine::Reg;

use super::state::{Handover, Run, Wait};
use super::turn::{Flow, Halt, Turn};
use crate::launch::Binding;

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
