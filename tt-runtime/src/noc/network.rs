//! Reads, writes and multicasts as packets: what they cost the RISC-V, the NoC and the memory at the far end.

use tt_kernel_ir::ir::USUAL_CHANNEL;
use tt_kernel_ir::{Core, Cores};

use super::arbiter::Arbiter;
use super::bank::DramBank;
use super::channel::{Lane, Usage};
use super::core_writes::OpenWrite;
use super::plane::{Packet, Plane};
use super::transfer::{Cycle, Endpoint, Times, Transfer, TransferKind};
use super::units;
use crate::chip::{Chip, Noc0Coord, NocId, Spec};
use crate::memory::Bank;

/// The state of a chip's NoCs and DRAM banks during one launch.
pub(crate) struct Network {
    chip: Chip,
    pub(super) spec: &'static Spec,
    pub(super) planes: [Plane; 2],
    /// For each NoC, by tile.
    senders: [Vec<Sender>; 2],
    pub(super) arbiter: Arbiter,
    /// By the thread that they belong to.
    pub(super) open_writes: Vec<Option<Box<OpenWrite>>>,
    banks: Vec<DramBank>,
    /// When the last write landed, for each NoC, by tile and bank. A short one would otherwise pass a long one.
    dram_landed: [Vec<Cycle>; 2],
}

/// What a core's network interface remembers of its earlier writes and multicasts.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Sender {
    /// When the last command started to leave, and so made room for the next.
    pub accepted: Cycle,
    /// When the last packet of a write to a core had left.
    pub sent: Cycle,
    /// The rectangle whose path a linked multicast left reserved.
    reserved: Option<Cores>,
    multicast_landed: Cycle,
    multicast_acked: Cycle,
}

impl Network {
    pub fn new(chip: &Chip) -> Self {
        let spec = chip.spec();
        Self {
            chip: chip.clone(),
            spec,
            planes: NocId::ALL.map(|noc| Plane::new(chip.torus(noc), spec.noc.buffer_flits)),
            senders: NocId::ALL.map(|noc| vec![Sender::default(); chip.torus(noc).tile_count()]),
            arbiter: Arbiter::default(),
            open_writes: Vec::new(),
            banks: vec![DramBank::default(); chip.dram_banks() as usize],
            dram_landed: NocId::ALL.map(|noc| vec![0; chip.torus(noc).tile_count() * chip.dram_banks() as usize]),
        }
    }

    /// Starts a transfer whose call begins at `now`. Calls should come in order of `now`: the earlier call goes first.
    ///
    /// On one NoC, a core's writes and atomics on one channel to one destination land in order, as do its reads from one source and
    /// all of its multicasts.
    #[inline(always)]
    pub fn submit(&mut self, now: Cycle, transfer: Transfer) -> Times {
        match transfer.kind {
            TransferKind::Read { from } => self.read(now, transfer, from),
            TransferKind::Write { to } => self.write(now, transfer, to),
            TransferKind::Atomic { to } => self.write(now, transfer, Bank::L1(to)),
            TransferKind::Multicast { to, include_self, linked } => {
                self.multicast(now, transfer, to, include_self, linked)
            }
        }
    }

    /// The tiles that each link of a NoC leaves and enters, and what it has carried.
    pub fn link_usage(&self, noc: NocId) -> impl Iterator<Item = ((Noc0Coord, Noc0Coord), Usage)> {
        let plane = &self.planes[noc.index()];
        plane.link_usage().map(|(link, usage)| (plane.torus.link_ends(link), usage))
    }

    /// What each DRAM bank has read and written.
    pub fn bank_usage(&self) -> impl Iterator<Item = Usage> {
        self.banks.iter().map(DramBank::usage)
    }

    /// Requests are single flits, so only the responses contend.
    #[inline(never)]
    fn read(&mut self, now: Cycle, transfer: Transfer, from: Bank) -> Times {
        let Transfer { noc, initiator: to, bytes, .. } = transfer;
        let timing = &self.spec.noc;
        let issue = if transfer.uses_state { timing.issue_with_state } else { timing.issue_read };
        let torus = self.planes[noc.index()].torus;
        let route = torus.route(self.tile(from, noc), self.core(to));
        let back = self.latency(route.hops());
        let out = self.latency(torus.round_trip(route.from, &[route.to]) - route.hops()) + self.access_latency(from);
        let mut times = Times::at(now);
        for load in packets(self.spec, bytes) {
            times.issued += issue;
            let (ready, cycles) = match from {
                Bank::Dram(bank) => self.banks[bank as usize].book(self.spec, Lane::RESPONSE, now, load.bytes),
                Bank::L1(_) => (now, load.bytes * 1000 / timing.l1_read_rate),
            };
            let packet = Packet {
                lane: Lane::RESPONSE,
                load,
                ready: ready.max(times.issued),
                source_cycles: cycles.max(load.busy),
                sink_ready: now,
                sink_cycles: load.busy,
            };
            let passage = self.planes[noc.index()].unicast(now, &route, &packet, timing.response_blocking);
            (times.sent, times.landed) = (out + passage.sent, out + passage.delivered + back);
        }
        Times { acked: times.landed, ..times }
    }

    #[inline(always)]
    fn write(&mut self, now: Cycle, transfer: Transfer, to: Bank) -> Times {
        let issue = self.write_issue(transfer);
        let ends = [Bank::L1(transfer.initiator), to].map(Endpoint::Memory);
        self.send(now, transfer.noc, ends, transfer.bytes, Lane::write(transfer.virtual_channel), issue)
    }

    /// Starts a write between any two tiles, as [`submit`](Self::submit) does for a core.
    pub fn relay(&mut self, now: Cycle, noc: NocId, from: Endpoint, to: Endpoint, bytes: u32) -> Times {
        self.send(now, noc, [from, to], bytes, Lane::write(USUAL_CHANNEL), self.spec.noc.issue_write)
    }

    /// A write of which each packet takes the sender `issue` cycles.
    #[inline(never)]
    fn send(
        &mut self,
        now: Cycle,
        noc: NocId,
        [from, to]: [Endpoint; 2],
        bytes: u32,
        lane: Lane,
        issue: Cycle,
    ) -> Times {
        let tile = |end| match end {
            Endpoint::Memory(bank) => self.tile(bank, noc),
            Endpoint::Ethernet(tile) => tile,
        };
        let timing = &self.spec.noc;
        let torus = self.planes[noc.index()].torus;
        let route = torus.route(tile(from), tile(to));
        let dram = if let Endpoint::Memory(Bank::Dram(bank)) = to { Some(bank) } else { None };
        let out = self.latency(route.hops()) + dram.map_or(0, |_| timing.dram_latency);
        let mut times = Times::at(now);
        for load in packets(self.spec, bytes) {
            let (sink_ready, cycles) =
                dram.map_or((now, 0), |bank| self.banks[bank as usize].book(self.spec, lane, now, load.bytes));
            let sender = &mut self.senders[noc.index()][torus.tile_index(route.from)];
            times.issue(sender.accepted, issue);
            let packet = Packet {
                lane,
                load,
                ready: times.issued,
                source_cycles: load.busy + timing.write_gap,
                sink_ready,
                sink_cycles: cycles.max(load.busy),
            };
            let passage = self.planes[noc.index()].unicast(now, &route, &packet, timing.write_blocking);
            sender.accepted = passage.started;
            (times.sent, times.landed) = (passage.sent, passage.delivered + out);
        }
        if let Some(bank) = dram {
            let last =
                &mut self.dram_landed[noc.index()][torus.tile_index(route.from) * self.banks.len() + bank as usize];
            *last = times.landed.max(*last);
            times.landed = *last;
        }
        Times { acked: times.landed + self.latency(torus.round_trip(route.from, &[route.to]) - route.hops()), ..times }
    }

    #[inline(never)]
    fn multicast(&mut self, now: Cycle, transfer: Transfer, to: Cores, include_self: bool, linked: bool) -> Times {
        let Transfer { noc, initiator, bytes, .. } = transfer;
        let timing = &self.spec.noc;
        let torus = self.planes[noc.index()].torus;
        let from = self.core(initiator);
        let corners = [Core::new(to.x.start, to.y.start), Core::new(to.x.end - 1, to.y.end - 1)];
        let corners = corners.map(|corner| self.core(corner));
        let receivers = to.iter().filter(|&core| include_self || core != initiator);
        let tiles = receivers.filter_map(|core| self.chip.logical_to_noc0(core));
        let depth = self.planes[noc.index()].plan_multicast(from, corners, tiles);
        let acks = u64::from(to.len()) - u64::from(to.contains(initiator) && !include_self);
        let out = self.latency(depth);
        let back = self.latency(torus.round_trip(from, &corners).saturating_sub(depth));

        let sender = &mut self.senders[noc.index()][torus.tile_index(from)];
        let mut times = Times::at(now);
        for load in packets(self.spec, bytes) {
            times.issue(sender.accepted, timing.issue_write);
            let reserving = if sender.reserved == Some(to) { 0 } else { depth * timing.reserve_per_hop };
            sender.reserved = linked.then_some(to);
            let cycles = reserving + load.busy + timing.write_gap;
            let passage = self.planes[noc.index()].multicast(now, times.issued, load, cycles);
            times.sent = passage.sent;
            sender.accepted = passage.started;
            sender.multicast_landed = sender.multicast_landed.max(passage.delivered + out);
            // Each receiver acknowledges each packet, and the sender's port takes one flit a cycle.
            sender.multicast_acked = (sender.multicast_acked + acks).max(sender.multicast_landed + back);
        }
        Times { landed: sender.multicast_landed, acked: sender.multicast_acked, ..times }
    }

    /// What each packet of a write takes its RISC-V.
    #[inline(always)]
    pub(super) fn write_issue(&self, transfer: Transfer) -> Cycle {
        if transfer.uses_state { self.spec.noc.issue_with_state } else { self.spec.noc.issue_write }
    }

    pub(super) fn sender(&mut self, noc: NocId, tile: Noc0Coord) -> &mut Sender {
        &mut self.senders[noc.index()][self.planes[noc.index()].torus.tile_index(tile)]
    }

    /// The time of one flit from tile to tile on an idle NoC.
    pub(super) fn latency(&self, hops: u64) -> Cycle {
        let timing = &self.spec.noc;
        hops * timing.hop + 2 * timing.port + timing.interface
    }

    fn access_latency(&self, bank: Bank) -> Cycle {
        if let Bank::Dram(_) = bank { self.spec.noc.dram_latency } else { 0 }
    }

    pub(super) fn core(&self, core: Core) -> Noc0Coord {
        self.chip.logical_to_noc0(core).expect("a transfer names only cores that exist")
    }

    fn tile(&self, bank: Bank, noc: NocId) -> Noc0Coord {
        match bank {
            Bank::L1(core) => self.core(core),
            Bank::Dram(bank) => self.chip.dram_endpoint(bank, noc).expect("a transfer names only banks that exist"),
        }
    }
}

/// The flits and payload of each packet of a transfer. There is at least one.
fn packets(spec: &'static Spec, bytes: u32) -> impl Iterator<Item = Usage> {
    let rests = std::iter::successors(Some(bytes), |rest| rest.checked_sub(spec.packet_bytes).filter(|&rest| rest > 0));
    rests.map(|rest| packet_of(spec, rest))
}

/// The flits and payload of the first packet of `bytes`.
#[inline(always)]
pub(super) fn packet_of(spec: &Spec, bytes: u32) -> Usage {
    let bytes = bytes.min(spec.packet_bytes);
    Usage { busy: u64::from(1 + units(bytes, spec.flit_bytes)), bytes: bytes.into() }
}
