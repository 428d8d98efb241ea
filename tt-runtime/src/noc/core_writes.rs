//! Writes from core to core, whose packets take turns for their routes before they are booked.

use tt_kernel_ir::Core;

use super::arbiter::{Claim, Wake, WriteId};
use super::channel::Lane;
use super::network::{Network, packet_of};
use super::plane::Packet;
use super::transfer::{Cycle, Times, Transfer};
use crate::chip::{Blocking, NocId, Route};
use crate::order::Thread;

/// A write that has packets left to book.
pub(super) struct OpenWrite {
    owner: Thread,
    noc: NocId,
    lane: Lane,
    route: Route,
    /// What each packet takes the sender.
    issue: Cycle,
    bytes_left: u32,
    claim: Claim,
    times: Times,
}

/// How far a write has come when its call returns.
pub(crate) enum Progress {
    Booked(Times),
    /// These times hold for the call, and are too early for the rest. [`Network::wake`] gives the final ones.
    Open(Times),
}

impl Network {
    /// Starts a write to a core, as [`submit`](Self::submit) does. Its owner must have no other write open.
    ///
    /// Like [`wake`](Self::wake), it may add to the [`wakes`](Self::wakes).
    pub fn write_to_core(&mut self, now: Cycle, transfer: Transfer, to: Core, owner: Thread) -> Progress {
        let Transfer { noc, initiator, bytes, virtual_channel, .. } = transfer;
        let torus = self.planes[noc.index()].torus;
        let route = torus.route(self.core(initiator), self.core(to));
        let claim = self.arbiter.claim_of(torus, &route, usize::from(virtual_channel) * NocId::ALL.len() + noc.index());
        let mut write = Box::new(OpenWrite {
            owner,
            noc,
            lane: Lane::write(virtual_channel),
            route,
            issue: self.write_issue(transfer),
            bytes_left: bytes,
            claim,
            times: Times::at(now),
        });
        self.issue_packet(&mut write);
        let call = Times { held: write.times.held, ..Times::at(write.times.issued) };

        let id = WriteId::new(owner.index());
        if !self.arbiter.is_quiet(id, &write.claim) {
            self.arbiter.wakes.push((write.claim.time, Wake::Packet(id)));
            self.keep_open(id, write);
            return Progress::Open(call);
        }
        self.proceed(now, id, write).map_or(Progress::Open(call), |(_, times)| Progress::Booked(times))
    }

    /// When [`wake`](Self::wake) must be called, and with what.
    pub fn wakes(&mut self) -> impl Iterator<Item = (Cycle, Wake)> {
        self.arbiter.wakes.drain(..)
    }

    /// Moves a write on. If that books its last packet, returns its owner and its times.
    pub fn wake(&mut self, now: Cycle, wake: Wake) -> Option<(Thread, Times)> {
        let id = match wake {
            Wake::Gate(gate) => self.arbiter.dequeue(gate),
            Wake::Packet(id) => id,
        };
        let mut write = self.open_writes[id].take().expect("only an open write is woken");
        if let Wake::Gate(_) = wake {
            self.arbiter.take_next(&mut write.claim);
        }
        self.proceed(now, id, write)
    }

    fn issue_packet(&mut self, write: &mut OpenWrite) {
        let sender = self.sender(write.noc, write.route.from);
        write.times.issue(sender.accepted, write.issue);
        write.claim.restart(write.times.issued.max(sender.sent));
    }

    /// Takes the write's packet as far as it can go now.
    fn proceed(&mut self, now: Cycle, id: WriteId, mut write: Box<OpenWrite>) -> Option<(Thread, Times)> {
        if self.arbiter.advance(id, &mut write.claim) {
            self.book_packet(now, id, &mut write);
            if write.bytes_left == 0 {
                return Some((write.owner, write.times));
            }
            self.issue_packet(&mut write);
            self.arbiter.wakes.push((write.claim.time, Wake::Packet(id)));
        }
        self.keep_open(id, write);
        None
    }

    fn keep_open(&mut self, id: WriteId, write: Box<OpenWrite>) {
        if self.open_writes.len() <= id.index() {
            self.open_writes.resize_with(id.index() + 1, || None);
        }
        self.open_writes[id] = Some(write);
    }

    fn book_packet(&mut self, now: Cycle, id: WriteId, write: &mut OpenWrite) {
        let OpenWrite { noc, lane, route, claim, times, .. } = write;
        let timing = &self.spec.noc;
        let load = packet_of(self.spec, write.bytes_left);
        write.bytes_left -= load.bytes as u32;
        let packet = Packet {
            lane: *lane,
            load,
            ready: claim.time,
            source_cycles: load.busy + timing.write_gap,
            sink_ready: now,
            sink_cycles: load.busy,
        };
        let plane = &mut self.planes[noc.index()];
        let passage = plane.unicast(now, route, &packet, Blocking::NONE);
        let round_trip = plane.torus.round_trip(route.from, &[route.to]);
        // The pause after a packet is the sender's, and keeps no link.
        self.arbiter.release(id, claim, passage.delivered - timing.write_gap);

        let sender = self.sender(*noc, route.from);
        sender.accepted = claim.entered;
        sender.sent = passage.sent;
        times.sent = passage.sent;
        times.landed = passage.delivered + self.latency(route.hops());
        times.acked = times.landed + self.latency(round_trip - route.hops());
    }
}
