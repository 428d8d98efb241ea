//! How far a kernel of another core knows the ends of a buffer to have come.

use std::collections::VecDeque;

use tt_kernel_ir::ir::Side;

use crate::{Clock, Thread};

struct Entry {
    thread: Thread,
    epoch: u32,
    /// The pages that the end had handed over before.
    total: u64,
}

/// The latest pushes and pops of a buffer. They are kept only if other cores may use it.
#[derive(Default)]
pub struct CursorHistory([VecDeque<Entry>; 2]);

impl CursorHistory {
    /// Remembers a handover that `thread` is about to make, from `total` pages on, in a buffer of `depth`.
    #[inline(never)]
    pub fn add(&mut self, side: Side, thread: Thread, epoch: u32, total: u64, depth: u32) {
        let entries = &mut self.0[side as usize];
        // A core that knows less than this has already lost its pages to later ones.
        if entries.len() > 2 * depth as usize {
            entries.pop_front();
        }
        entries.push_back(Entry { thread, epoch, total });
    }

    /// The total of an end as far as whoever has `clock` knows. It really is at `total`.
    #[inline]
    pub fn known_total(&self, side: Side, clock: &Clock, total: u64) -> u64 {
        let entries = &self.0[side as usize];
        let known = entries.partition_point(|entry| entry.epoch <= clock.get(entry.thread));
        entries.get(known).map_or(total, |first_unknown| first_unknown.total)
    }
}
