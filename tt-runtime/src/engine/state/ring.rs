//! A circular buffer's two ends.

use std::collections::VecDeque;

use tt_kernel_ir::ir::{Loc, Side};

use super::cells::Cells;
use crate::garbage::Site;
use crate::noc::Cycle;
use crate::order::{Clock, Thread};

/// One push or pop.
pub(crate) struct Handover {
    pub pages: u32,
    pub time: Cycle,
    pub clock: Clock,
}

/// How far one end has come.
#[derive(Clone, Copy, Default)]
pub(crate) struct Progress {
    /// The pages pushed, or popped, so far.
    pub total: u64,
    /// The slot after them.
    pub cursor: u32,
}

#[derive(Default)]
pub(crate) struct End {
    pub done: Progress,
    /// What this end knows of the other.
    seen: Progress,
    /// The thread that is blocked here, and the total that the other end must reach.
    pub waiter: Option<(Thread, u64)>,
    /// The last push or pop.
    pub last: Option<(Thread, Loc)>,
    /// If other cores may use the buffer: the latest handovers, each with its thread, its epoch and the total before it.
    recent: VecDeque<(Thread, u32, u64)>,
    /// How far the transfers of each thread of another core have reached.
    reached: Vec<(Thread, u64)>,
}

impl End {
    /// The total as far as whoever has `clock` knows.
    pub fn known_total(&self, clock: &Clock) -> u64 {
        let known = self.recent.partition_point(|(thread, epoch, _)| *epoch <= clock.get(*thread));
        self.recent.get(known).map_or(self.done.total, |(.., total)| *total)
    }

    /// Notes that a transfer of a remote thread reaches up to page number `total`. Returns how far the earlier ones did.
    pub fn reach(&mut self, thread: Thread, total: u64) -> u64 {
        let index = self.reached.iter().position(|(other, _)| *other == thread).unwrap_or_else(|| {
            self.reached.push((thread, 0));
            self.reached.len() - 1
        });
        let before = self.reached[index].1;
        self.reached[index].1 = before.max(total);
        before
    }
}

/// A transfer that took another core's cursor to be where it is not.
#[derive(Clone, Copy)]
pub(crate) struct Stray {
    pub site: Site,
    /// The totals of the two cores.
    pub ours: u64,
    pub theirs: u64,
}

pub(crate) struct Ring {
    pub depth: u32,
    pub front: End,
    pub back: End,
    pub stray_write: Option<Box<Stray>>,
    /// Each at its first slot. An end sees a slot come before it hands that back, so pushes and pops can share.
    handovers: Cells<Option<Handover>>,
}

impl Progress {
    #[inline(always)]
    fn add(&mut self, pages: u32, depth: u32) {
        self.total += u64::from(pages);
        self.cursor = if self.cursor + pages == depth { 0 } else { self.cursor + pages };
    }
}

impl Ring {
    pub fn new(depth: u32) -> Self {
        Self { depth, front: End::default(), back: End::default(), stray_write: None, handovers: Cells::new(depth) }
    }

    /// The pages that are pushed and not yet popped.
    pub fn filled(&self) -> u32 {
        (self.back.done.total - self.front.done.total) as u32
    }

    #[inline(always)]
    pub fn end(&self, side: Side) -> &End {
        if side == Side::Front { &self.front } else { &self.back }
    }

    #[inline(always)]
    pub fn cursor(&self, side: Side) -> u32 {
        self.end(side).done.cursor
    }

    /// The end on `side`, and the other.
    #[inline(always)]
    pub fn ends(&mut self, side: Side) -> (&mut End, &mut End) {
        if side == Side::Front { (&mut self.front, &mut self.back) } else { (&mut self.back, &mut self.front) }
    }

    /// The total that the other end must reach for this one to have `pages` pages.
    #[inline(always)]
    pub fn needed(&self, side: Side, pages: u32) -> u64 {
        match side {
            Side::Front => self.front.done.total + u64::from(pages),
            Side::Back => (self.back.done.total + u64::from(pages)).saturating_sub(self.depth.into()),
        }
    }

    /// Whether an end has seen that it has `pages` pages.
    #[inline(always)]
    pub fn has_seen(&self, side: Side, pages: u32) -> bool {
        self.needed(side, pages) <= self.end(side).seen.total
    }

    /// Remembers a handover that is about to be made, for [`End::known_total`].
    #[inline(never)]
    pub fn remember(&mut self, side: Side, thread: Thread, epoch: u32) {
        // A core that knows less than this has already lost its pages to later ones.
        let limit = 2 * self.depth as usize;
        let end = self.ends(side).0;
        if end.recent.len() > limit {
            end.recent.pop_front();
        }
        end.recent.push_back((thread, epoch, end.done.total));
    }

    /// Moves an end on by pages that it has seen: at least one, and not past the last slot.
    #[inline(always)]
    pub fn hand_over(&mut self, side: Side, handover: Handover) {
        let (depth, slot) = (self.depth, self.cursor(side));
        self.ends(side).0.done.add(handover.pages, depth);
        *self.handovers.touch(slot) = Some(handover);
    }

    /// Lets an end see the other reach `total`, which it has. Returns the handover that did it, unless that was known.
    #[inline(always)]
    pub fn see(&mut self, side: Side, total: u64) -> Option<&Handover> {
        let seen = if side == Side::Front { &mut self.front.seen } else { &mut self.back.seen };
        let mut last = None;
        while seen.total < total
            && let Some(Some(handover)) = self.handovers.get(seen.cursor)
        {
            seen.add(handover.pages, self.depth);
            last = Some(handover);
        }
        last
    }
}
