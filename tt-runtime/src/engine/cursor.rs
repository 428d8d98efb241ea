//! Whether a page of a circular buffer is the same page on another core.
//!
//! A kernel names a remote page by its own cursor. That is right if the other core's cursor is at the same slot, as far
//! as the kernel can know, or has only passed earlier pages of the window. It is also right for a kernel that has
//! reached every page so far, and merely runs ahead.

use tt_kernel_ir::ir::Side;
use tt_kernel_ir::{Code, Diagnostic};

use super::state::{Run, Stray, World};
use super::turn::{Flow, Turn};
use crate::error::Result;

impl Turn<'_, '_> {
    /// Checks a read of `run` if it lies in another core's circular buffer. Returns whether a pop of its pages, if there
    /// has been one, is known to come first.
    pub fn check_remote_read(&mut self, side: Side, run: &Run) -> Flow<bool> {
        if let Some(stray) = self.stray(side, run) {
            let error = self.world.explain_stray(run.area, side, stray);
            return Err(error.into());
        }
        let Some(ring) = self.world.rings.get(run.area as usize).filter(|_| self.is_remote_ring(run.area)) else {
            return Ok(true);
        };
        let since_pop = (ring.front.done.cursor + ring.depth - 1 - run.first) % ring.depth;
        Ok(ring.front.known_total(&self.task.clock) + u64::from(since_pop) >= ring.front.done.total)
    }

    /// The same for a write. It is a mistake only if that core goes on to push, and so has a use for the buffer.
    pub fn check_remote_write(&mut self, run: &Run) {
        if let Some(stray) = self.stray(Side::Back, run) {
            self.world.rings[run.area as usize].stray_write.get_or_insert(Box::new(stray));
        }
    }

    fn is_remote_ring(&self, area: u32) -> bool {
        let buffers = &self.world.placed.buffers;
        let buffer = || area as usize % buffers.len();
        (area as usize) < self.world.rings.len() && !buffers[buffer()].scratch && area != self.task.ring(buffer())
    }

    fn stray(&mut self, side: Side, run: &Run) -> Option<Stray> {
        if !self.is_remote_ring(run.area) {
            return None;
        }
        let own = &self.world.rings[self.task.ring(run.area as usize % self.world.placed.buffers.len()) as usize];
        let (depth, ours) = (own.depth, own.end(side).done);
        let first = u64::from((run.first + depth - ours.cursor) % depth);
        let site = self.site();
        let end = self.world.rings[run.area as usize].ends(side).0;
        let theirs = end.known_total(&self.task.clock);
        let reached = end.reach(site.thread, ours.total + first + u64::from(run.count));
        let lead = (theirs + u64::from(depth - ours.cursor)) % u64::from(depth);
        let agrees = lead <= first || theirs < ours.total && reached >= ours.total;
        (!agrees).then_some(Stray { site, ours: ours.total, theirs })
    }
}

impl World<'_> {
    /// Fails if a core has pushed pages after a write that took its cursor to be elsewhere.
    pub fn check_remote_writes(&self) -> Result<()> {
        for (area, ring) in (0..).zip(&self.rings) {
            if let Some(&stray) = ring.stray_write.as_deref().filter(|stray| ring.back.done.total > stray.theirs) {
                let error = self.explain_stray(area, Side::Back, stray);
                return Err(self.label_threads(error, &[stray.site.thread], stray.site.loc, "").into());
            }
        }
        Ok(())
    }

    fn explain_stray(&self, area: u32, side: Side, Stray { ours, theirs, .. }: Stray) -> Diagnostic {
        let (name, depth) = (self.area_name(area), u64::from(self.rings[area as usize].depth));
        let core = self.placed.core_name(area / self.placed.buffers.len() as u32);
        let (verb, past) = if side == Side::Back { ("push", "pushed") } else { ("pop", "popped") };
        let message = format!(
            "this takes `{name}` to be at slot {} on core {core}, where it is at slot {}",
            ours % depth,
            theirs % depth
        );
        Diagnostic::new(Code::RemoteCursor, message)
            .note(format!(
                "a remote page counts from this core's cursor; this core has {past} {ours}, and that one {theirs}"
            ))
            .help(format!(
                "{verb} as many pages on both cores before the handshake, or exchange the data through a `Scratch`"
            ))
    }
}
