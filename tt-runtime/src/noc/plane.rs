//! Contention on one NoC.
//!
//! Times here leave out the latency of the hops, so a packet that meets nothing is on all of its links at once.

use super::channel::{Channel, Lane, Usage};
use super::transfer::Cycle;
use super::units;
use crate::chip::{Blocking, Link, MAX_HOPS, Noc0Coord, Route, Torus};

/// A unicast packet about to leave.
pub(super) struct Packet {
    pub lane: Lane,
    /// Its flits, header included, and its payload.
    pub load: Usage,
    /// When its source can start.
    pub ready: Cycle,
    /// How long its source takes over it.
    pub source_cycles: Cycle,
    /// When its destination can start.
    pub sink_ready: Cycle,
    /// How long its destination takes over it.
    pub sink_cycles: Cycle,
}

/// When a packet moved.
pub(super) struct Passage {
    /// Its head entered the network.
    pub started: Cycle,
    /// Its tail did.
    pub sent: Cycle,
    /// Its tail left the network.
    pub delivered: Cycle,
}

/// The links and ports of one NoC.
pub(super) struct Plane {
    pub torus: Torus,
    /// The links, then each tile's port into the network, then each tile's port out of it.
    channels: Vec<Channel>,
    buffer_flits: u32,
    /// For the packet being booked, when each link could take it.
    openings: [Cycle; MAX_HOPS],
    /// When its head enters each link, and then when it would enter more if the destination were made of them.
    heads: Vec<Cycle>,
    /// The channels of the multicast being booked.
    tree: Vec<usize>,
}

impl Plane {
    pub fn new(torus: Torus, buffer_flits: u32) -> Self {
        let channels = vec![Channel::default(); torus.link_count() + 2 * torus.tile_count()];
        Self { torus, channels, buffer_flits, openings: [0; MAX_HOPS], heads: Vec::new(), tree: Vec::new() }
    }

    pub fn link_usage(&self) -> impl Iterator<Item = (Link, Usage)> {
        self.channels[..self.torus.link_count()].iter().map(|channel| channel.usage).enumerate()
    }

    /// Books a packet along its route, as a worm: while its head waits, its body blocks the links behind.
    ///
    /// A packet that is held up does not close the links ahead of it to later ones, which in reality would get there
    /// first. So each link is booked from its own opening, for the time that the packet costs it.
    #[inline(always)]
    pub fn unicast(&mut self, now: Cycle, route: &Route, packet: &Packet, blocking: Blocking) -> Passage {
        let &Packet { lane, load, source_cycles, sink_cycles, .. } = packet;
        let (entry, exit) = (self.entry(route.from), self.exit(route.to));
        // The tail clears a link once the head is `reach` links on, with the packet in the buffers between.
        let hops = route.hops() as usize;
        let reach = units(load.busy as u32, self.buffer_flits) as usize;
        if self.heads.len() < hops + reach {
            self.heads.resize(hops + reach, 0);
        }
        let channels = &mut self.channels[..];
        let openings = &mut self.openings;
        let heads = &mut self.heads[..hops + reach];

        let started = channels[entry].opening(lane, now, load.busy).max(packet.ready);
        let mut head = started;
        for ((link, opening), entered) in route.links().zip(&mut *openings).zip(&mut *heads) {
            *opening = channels[link].opening(lane, now, load.busy);
            channels[link].carry(now, load);
            head = head.max(*opening);
            *entered = head;
        }
        let exit_opening = channels[exit].opening(lane, now, load.busy);
        let arrived = head.max(exit_opening).max(packet.sink_ready);
        let drag = (sink_cycles - load.busy) as u32;
        let drag_per_link = if drag == 0 { 0 } else { u64::from(drag / reach as u32) };
        for (beyond, head) in (0..).zip(&mut heads[hops..]) {
            *head = arrived + beyond * drag_per_link;
        }

        let longest_wasted_gap = share(load.busy, blocking.gap);
        let crossing = load.busy + blocking.handover + share(source_cycles - load.busy, blocking.slow_source);
        for (((link, opening), head), ahead) in route.links().zip(&*openings).zip(&*heads).zip(&heads[reach..]) {
            let lost = (head - opening).min(longest_wasted_gap) + share(ahead - head, blocking.stall);
            channels[link].hold(lane, opening + crossing + lost);
        }
        let sent = heads[reach - 1] + source_cycles;
        channels[entry].book(lane, now, load, sent);
        let gap = (arrived - exit_opening).min(longest_wasted_gap);
        channels[exit].book(lane, now, load, exit_opening + gap + sink_cycles);
        Passage { started, sent, delivered: (arrived + sink_cycles).max(sent) }
    }

    /// Lays out the tree for [`multicast`](Self::multicast), and returns the hops to its farthest tile.
    pub fn plan_multicast(
        &mut self,
        from: Noc0Coord,
        corners: [Noc0Coord; 2],
        receivers: impl Iterator<Item = Noc0Coord>,
    ) -> u64 {
        let mut tree = std::mem::take(&mut self.tree);
        tree.clear();
        tree.push(self.entry(from));
        tree.extend(receivers.map(|tile| self.exit(tile)));
        let depth = self.torus.multicast_tree(from, corners, |link| tree.push(link));
        self.tree = tree;
        depth
    }

    /// Books a packet on the planned tree, which it has to itself for `cycles` from when all of it is free.
    pub fn multicast(&mut self, now: Cycle, ready: Cycle, load: Usage, cycles: Cycle) -> Passage {
        let openings = self.tree.iter().map(|&channel| self.channels[channel].opening(Lane::MULTICAST, now, load.busy));
        let started = openings.fold(ready, Cycle::max);
        let sent = started + cycles;
        for &channel in &self.tree {
            self.channels[channel].book(Lane::MULTICAST, now, load, sent);
        }
        Passage { started, sent, delivered: sent }
    }

    fn entry(&self, tile: Noc0Coord) -> usize {
        self.torus.link_count() + self.torus.tile_index(tile)
    }

    fn exit(&self, tile: Noc0Coord) -> usize {
        self.entry(tile) + self.torus.tile_count()
    }
}

fn share(cycles: Cycle, sixteenths: u64) -> Cycle {
    cycles * sixteenths / 16
}
