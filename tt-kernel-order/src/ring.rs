//! A circular buffer's two ends on one core.
//!
//! The back pushes pages and the front pops them. Each end counts its own pages, and learns of the other's only when it
//! waits for them.

use std::ops::Range;

use tt_kernel_ir::ir::Side;
use tt_kernel_ir::{Diagnostic, fault};

use crate::Checked;
use crate::Site;
use crate::Thread;
use crate::cells::Cells;

/// How far one end has come.
#[derive(Clone, Copy, Default)]
pub struct Progress {
    /// The pages pushed, or popped, so far.
    pub total: u64,
    /// The slot after them.
    cursor: u32,
}

impl Progress {
    #[inline(always)]
    fn add(&mut self, pages: u32, depth: u32) {
        self.total += u64::from(pages);
        self.cursor = if self.cursor + pages == depth { 0 } else { self.cursor + pages };
    }
}

#[derive(Default)]
struct End {
    done: Progress,
    /// What this end knows of the other.
    seen: Progress,
    /// The thread that is blocked here, and the total that the other end must reach.
    waiter: Option<(Thread, u64)>,
    /// The last push or pop.
    last: Option<Site>,
    /// How far the transfers of each thread of another core have reached.
    reached: Vec<(Thread, u64)>,
}

/// A transfer that took another core's cursor to be where it is not.
#[derive(Clone, Copy)]
pub struct WrongCursor {
    pub site: Site,
    pub side: Side,
    /// The totals of the two cores.
    pub ours: u64,
    pub theirs: u64,
}

/// `H` is what a push or pop tells the other end, beside its pages.
pub struct Ring<'p, H> {
    pub name: &'p str,
    depth: u32,
    front: End,
    back: End,
    /// Each push or pop at its first slot, with its pages. An end sees a slot come before it hands that back, so pushes
    /// and pops can share.
    handovers: Cells<Option<(u32, H)>>,
    /// The first write from another core that took the cursor to be elsewhere.
    wrong_write: Option<Box<WrongCursor>>,
}

impl<'p, H> Ring<'p, H> {
    pub fn new(name: &'p str, depth: u32) -> Self {
        Self {
            name,
            depth,
            front: End::default(),
            back: End::default(),
            handovers: Cells::new(depth),
            wrong_write: None,
        }
    }

    #[inline(always)]
    pub fn depth(&self) -> u32 {
        self.depth
    }

    /// The pages that are pushed and not yet popped.
    pub fn filled(&self) -> u32 {
        (self.back.done.total - self.front.done.total) as u32
    }

    #[inline(always)]
    fn end(&self, side: Side) -> &End {
        if side == Side::Front { &self.front } else { &self.back }
    }

    /// The end on `side`, and the other.
    #[inline(always)]
    fn ends(&mut self, side: Side) -> (&mut End, &mut End) {
        if side == Side::Front { (&mut self.front, &mut self.back) } else { (&mut self.back, &mut self.front) }
    }

    #[inline(always)]
    pub fn progress(&self, side: Side) -> Progress {
        self.end(side).done
    }

    #[inline(always)]
    pub fn cursor(&self, side: Side) -> u32 {
        self.end(side).done.cursor
    }

    /// The pages that the front has waited for so far, popped or not.
    pub fn waited(&self) -> u64 {
        self.front.seen.total
    }

    /// Whether a slot holds a pushed page that is not among the first `total`.
    pub fn is_pushed_after(&self, slot: u32, total: u64) -> bool {
        let pushed_since = (self.back.done.cursor + self.depth - 1 - slot) % self.depth;
        total + u64::from(pushed_since) < self.back.done.total
    }

    /// The last push or pop.
    pub fn last(&self, side: Side) -> Option<Site> {
        self.end(side).last
    }

    /// The slot of `count` pages that start `first` after the cursor, which must not cross the end of the buffer.
    #[inline(always)]
    pub fn slot_of(&self, side: Side, first: u32, count: u32, is_compute: bool) -> Checked<u32> {
        let slot = self.cursor(side) + first;
        // The unpacker and the packer add an index to the cursor without wrapping it.
        let slot = if slot >= self.depth && !is_compute { slot - self.depth } else { slot };
        if count > 0 && slot + count > self.depth {
            return Err(self.crosses_end(if is_compute { "operand" } else { "transfer" }, slot, count));
        }
        Ok(slot)
    }

    #[cold]
    fn crosses_end(&self, action: &str, slot: u32, count: u32) -> Box<Diagnostic> {
        fault::crosses_end(self.name, action, slot.into(), count.into(), self.depth.into()).into()
    }

    /// The total that the other end must reach for this one to have `count` pages.
    #[inline(always)]
    fn needed(&self, side: Side, count: u32) -> u64 {
        match side {
            Side::Front => self.front.done.total + u64::from(count),
            Side::Back => (self.back.done.total + u64::from(count)).saturating_sub(self.depth.into()),
        }
    }

    /// Whether an end has seen that it has `count` pages.
    #[inline(always)]
    fn has_seen(&self, side: Side, count: u32) -> bool {
        self.needed(side, count) <= self.end(side).seen.total
    }

    #[inline(always)]
    pub fn check_window(&self, side: Side, count: u32) -> Checked {
        if count > self.depth {
            return Err(fault::window_too_large(self.name, side, count.into(), self.depth.into()).into());
        }
        Ok(())
    }

    /// Whether a wait or reserve by `thread` depends on another kernel, on any schedule.
    #[cold]
    pub fn depends_on_other(&self, side: Side, count: u32, thread: Thread) -> bool {
        let other = if side == Side::Front { &self.back } else { &self.front };
        other.last.is_none_or(|last| last.thread != thread) && !self.has_seen(side, count)
    }

    /// Whether an end has `count` pages now. If not, [`Self::advance`] names `thread` once it does.
    #[inline(always)]
    pub fn pass_or_wait(&mut self, side: Side, count: u32, thread: Thread) -> bool {
        let needed = self.needed(side, count);
        let (this, other) = self.ends(side);
        if needed > other.done.total {
            this.waiter = Some((thread, needed));
            return false;
        }
        true
    }

    /// Lets an end see the `count` pages that it has. Returns the handover that completed them, unless that was known.
    ///
    /// Later handovers are not seen: on another schedule they would not have happened yet.
    #[inline(always)]
    pub fn see(&mut self, side: Side, count: u32) -> Option<&H> {
        let needed = self.needed(side, count);
        let seen = if side == Side::Front { &mut self.front.seen } else { &mut self.back.seen };
        let mut last = None;
        while seen.total < needed
            && let Some(Some((pages, handover))) = self.handovers.get(seen.cursor)
        {
            seen.add(*pages, self.depth);
            last = Some(handover);
        }
        last
    }

    /// The slots that a push or pop of at least one page hands over, unless the end has not waited for them. Only a
    /// window whose length is unknown lets such a count through.
    #[inline(always)]
    pub fn check_advance(&self, side: Side, count: u32) -> Checked<Option<Range<u32>>> {
        let first = self.cursor(side);
        if first + count > self.depth {
            return Err(self.crosses_end(if side == Side::Front { "pop" } else { "push" }, first, count));
        }
        Ok(self.has_seen(side, count).then_some(first..first + count))
    }

    /// Makes a push or pop that has been checked. Returns the thread at the other end, if that can now go on.
    #[inline(always)]
    pub fn advance(&mut self, side: Side, count: u32, site: Site, handover: H) -> Option<Thread> {
        let depth = self.depth;
        *self.handovers.touch(self.cursor(side)) = Some((count, handover));
        let (this, other) = self.ends(side);
        this.done.add(count, depth);
        this.last = Some(site);
        other.waiter.take_if(|(_, needed)| *needed <= this.done.total).map(|(waiter, _)| waiter)
    }

    /// Checks that `slots` are the pages that a kernel of another core means. It names them by its own cursor, which is
    /// at `ours`, and knows this end to have come to the total `theirs`.
    ///
    /// That is right if this cursor is at the same slot, or has only passed earlier pages of the window. It is also
    /// right for a kernel that has reached every page so far, and merely runs ahead.
    pub fn check_remote(
        &mut self,
        side: Side,
        slots: Range<u32>,
        site: Site,
        ours: Progress,
        theirs: u64,
    ) -> Result<(), WrongCursor> {
        let depth = self.depth;
        let first = u64::from((slots.start + depth - ours.cursor) % depth);
        let reached = self.ends(side).0.reach(site.thread, ours.total + first + slots.len() as u64);
        let lead = (theirs + u64::from(depth - ours.cursor)) % u64::from(depth);
        let agrees = lead <= first || theirs < ours.total && reached >= ours.total;
        if agrees { Ok(()) } else { Err(WrongCursor { site, side, ours: ours.total, theirs }) }
    }

    /// Whether the latest pop of a slot is among the first `total` pages.
    pub fn is_popped_within(&self, slot: u32, total: u64) -> bool {
        let popped_since = (self.front.done.cursor + self.depth - 1 - slot) % self.depth;
        total + u64::from(popped_since) >= self.front.done.total
    }

    pub fn note_wrong_write(&mut self, write: WrongCursor) {
        self.wrong_write.get_or_insert(Box::new(write));
    }

    /// A write to the wrong slots is a mistake only if this core went on to push, and so has a use for the buffer.
    pub fn wrong_write(&self) -> Option<WrongCursor> {
        self.wrong_write.as_deref().copied().filter(|write| self.back.done.total > write.theirs)
    }
}

impl End {
    /// Notes that a transfer of a remote thread reaches up to page number `total`. Returns how far the earlier ones did.
    fn reach(&mut self, thread: Thread, total: u64) -> u64 {
        let Some((_, reached)) = self.reached.iter_mut().find(|(other, _)| *other == thread) else {
            self.reached.push((thread, total));
            return 0;
        };
        let before = *reached;
        *reached = before.max(total);
        before
    }
}
