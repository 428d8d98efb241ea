//! A DRAM bank, whose one bus carries both reads and writes.
//!
//! While a bank has reads and writes to do at once, it serves them in short bursts by turns, and loses time whenever
//! the bus turns round. On cards that loss grows with the bytes and not with the accesses, and with the lesser of the
//! two directions. So each cycle of an access is paired with one of the other direction that is still in the queue,
//! and each pair costs extra.

use super::channel::{Channel, Lane, Usage};
use super::transfer::Cycle;
use super::units;
use crate::chip::Spec;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct DramBank {
    bus: Channel,
    /// The cycles of reads, and those of writes, that have not been paired. One of the two is 0.
    unpaired: [Cycle; 2],
}

impl DramBank {
    /// Turning round counts as busy.
    pub fn usage(&self) -> Usage {
        self.bus.usage
    }

    /// Books an access, which is a read if it is on the lane of responses. Returns when its data start to move, and
    /// how long they take.
    #[inline(always)]
    pub fn book(&mut self, spec: &Spec, lane: Lane, now: Cycle, bytes: u64) -> (Cycle, Cycle) {
        let timing = &spec.noc;
        let is_write = lane != Lane::RESPONSE;
        // A packet is short enough for 32 bits, in which the host divides much faster.
        let accessed = units(bytes as u32, spec.dram_read_alignment) * spec.dram_read_alignment;
        let rate = timing.dram_rate as u32;
        let moving = Cycle::from((accessed * 1000 + rate / 2) / rate);

        let queued = self.bus.backlog(now);
        let [own, other] = [is_write, !is_write].map(usize::from);
        let opposed = self.unpaired[other].min(queued);
        let paired = moving.min(opposed);
        self.unpaired[other] = opposed - paired;
        self.unpaired[own] = self.unpaired[own].min(queued) + moving - paired;
        let turning = paired * timing.dram_turnaround / 100;

        let busy = turning + if is_write { moving } else { moving.max(timing.dram_shortest_read) };
        let start = self.bus.opening(lane, now, busy);
        self.bus.book(lane, now, Usage { busy, bytes }, start + busy);
        (start + turning, moving)
    }
}
