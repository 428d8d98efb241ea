//! The routers, with time: slots, credits for each hop, and the bubble rule.
//!
//! A router runs on an Ethernet core and owns one link. It has a send channel for the worker and one for each other
//! router of its plane on the chip, and a receive channel for its link. Each mesh that a packet crosses moves it to
//! another virtual channel, so a cycle of meshes cannot deadlock. That is an assumption: a real router has a fixed number.

use std::collections::VecDeque;
use std::rc::Rc;

use smallvec::SmallVec;
use tt_kernel_ir::{Core, Direction};

use super::mesh::{ChipId, MeshAxis, Side};
use super::routing::RoutingTables;
use super::targets::Targets;
use super::timing::{FabricSpec, header_bytes};
use crate::chip::{Chip, Noc0Coord, NocId};
use crate::memory::Bank;
use crate::noc::{Cycle, Endpoint, Network, Times};

tt_kernel_ir::id! {
    /// A router: by chip, then side, then plane.
    pub(crate) struct RouterId;
}

/// The bytes of a semaphore's word.
const WORD: u32 = 4;

/// What a packet does on each chip that it is for.
pub(crate) struct Command<T> {
    /// Where each chunk of its payload goes, and its bytes.
    pub writes: SmallVec<[(Bank, u32); 2]>,
    /// The core of a semaphore to increment after them, and whether the router first waits for its writes to land.
    pub increment: Option<(Core, bool)>,
    /// The sender's own record of it.
    pub cargo: T,
}

/// What the routers ask of whoever drives them.
pub(crate) enum Notice<T> {
    /// Call [`Routers::wake`] at this time.
    Wake(Cycle, RouterId),
    /// The worker's channel of this router has a free slot at this time.
    SlotFreed(Cycle, RouterId),
    /// A command has been carried out on a chip: each write, and then its increment, lands at these times.
    Landed(ChipId, Rc<Command<T>>, SmallVec<[Cycle; 3]>),
}

struct Packet<T> {
    command: Rc<Command<T>>,
    /// With its header.
    bytes: u32,
    /// The chips that are still to come.
    targets: Targets,
    /// Its way out of the mesh that it is in.
    exit: Option<Side>,
    /// When it is wholly in its slot.
    ready: Cycle,
}

/// When each free slot of a channel is known to be free by whoever fills it.
struct Credits(VecDeque<Cycle>);

impl Credits {
    fn new(slots: u32) -> Self {
        Self(vec![0; slots as usize].into())
    }

    /// When `count` slots are free, if that is known yet.
    fn at(&self, count: usize) -> Option<Cycle> {
        self.0.get(count - 1).copied()
    }

    fn take(&mut self) {
        self.0.pop_front();
    }

    fn give(&mut self, time: Cycle) {
        self.0.push_back(time);
    }
}

struct SendChannel<T> {
    /// The router that fills it, or none for the worker.
    feeder: Option<RouterId>,
    virtual_channel: usize,
    /// The free slots that its packets need downstream: 2 to enter a ring, and otherwise 1.
    need: usize,
    packets: VecDeque<Packet<T>>,
    slots: Credits,
}

/// One virtual channel of a link.
struct Lane<T> {
    /// For the receive channel at the far end.
    credits: Credits,
    /// This end's receive channel.
    received: VecDeque<Packet<T>>,
}

struct Router<T> {
    side: Side,
    /// The router at the other end of its link, if the side is cabled.
    peer: Option<RouterId>,
    tile: Noc0Coord,
    /// The worker's comes first.
    senders: Vec<SendChannel<T>>,
    lanes: Vec<Lane<T>>,
    /// When its processor, and its link, are next free.
    busy_until: Cycle,
    link_free: Cycle,
    /// When all its writes to this chip are known to have landed.
    flushed: Cycle,
    /// How long its processor, and its link, have been busy.
    worked: Cycle,
    carried: Cycle,
    alarm: Option<Cycle>,
    /// The send channel whose turn is next, and whether receiving comes before it.
    turn: usize,
    receives_next: bool,
}

/// The branches of a packet at a chip: the next router, its send channel, the targets beyond it, and the exit.
type Branches = SmallVec<[(RouterId, usize, Targets, Option<Side>); 2]>;

/// Every router of a system during one launch.
pub(crate) struct Routers<'t, T> {
    tables: &'t RoutingTables,
    spec: &'static FabricSpec,
    clock_mhz: u32,
    header_bytes: u32,
    routers: Vec<Router<T>>,
    /// What has happened since the driver last took them.
    pub notices: Vec<Notice<T>>,
}

impl<'t, T> Routers<'t, T> {
    pub fn new(tables: &'t RoutingTables) -> Self {
        let chip = Chip::new(tables.topology().board);
        let spec = FabricSpec::of(chip.arch());
        let mut this = Self {
            tables,
            spec,
            clock_mhz: chip.clock_mhz(),
            header_bytes: header_bytes(tables.topology()),
            routers: Vec::new(),
            notices: Vec::new(),
        };
        for side in tables.topology().chips().flat_map(|chip| Direction::ALL.map(|direction| (chip, direction))) {
            for plane in 0..tables.planes() {
                let peer = tables.across(side).map(|(chip, direction)| this.id(chip, direction, plane));
                let channel = peer.map_or(0, |_| tables.ethernet_channel(side, plane));
                this.routers.push(Router {
                    side,
                    peer,
                    tile: chip.ethernet_tiles()[channel],
                    senders: Vec::new(),
                    lanes: Vec::new(),
                    busy_until: 0,
                    link_free: 0,
                    flushed: 0,
                    worked: 0,
                    carried: 0,
                    alarm: None,
                    turn: 0,
                    receives_next: false,
                });
                this.send_channel(RouterId::new(this.routers.len() - 1), None, 0);
            }
        }
        this
    }

    pub fn id(&self, chip: ChipId, side: Direction, plane: u32) -> RouterId {
        let side = self.tables.index_of(chip).index() * Direction::ALL.len() + side as usize;
        RouterId::new(side * self.tables.planes() as usize + plane as usize)
    }

    fn plane_of(&self, router: RouterId) -> u32 {
        router.0 % self.tables.planes()
    }

    pub fn count(&self) -> usize {
        self.routers.len()
    }

    /// The router that has worked longest, on its processor or on its link, and for how long.
    pub fn busiest(&self) -> Option<(ChipId, Direction, Cycle)> {
        let loads = self.routers.iter().map(|router| (router.side.0, router.side.1, router.worked.max(router.carried)));
        loads.filter(|(.., cycles)| *cycles > 0).rev().max_by_key(|(.., cycles)| *cycles)
    }

    /// When the worker's channel of a router has a free slot, if that is known yet.
    pub fn free_slot(&self, router: RouterId) -> Option<Cycle> {
        self.routers[router].senders[0].slots.at(1)
    }

    /// Writes a packet from a core into a free slot of a router on its chip, whose NoCs are `network`.
    pub fn inject(
        &mut self,
        now: Cycle,
        (network, noc, core): (&mut Network, NocId, Core),
        id: RouterId,
        targets: Targets,
        command: Command<T>,
    ) -> Times {
        let header = self.header_bytes;
        let payload: u32 = command.writes.iter().map(|(_, bytes)| bytes).sum();
        let router = &mut self.routers[id];
        let (from, to) = (Endpoint::Memory(Bank::L1(core)), Endpoint::Ethernet(router.tile));
        let header_from = if payload == 0 { now } else { network.relay(now, noc, from, to, payload).issued };
        let times = network.relay(header_from, noc, from, to, header);
        let mut exit = None;
        // The sender chooses the way out of its own mesh.
        self.tables.next_hop(router.side.0, targets[0], &mut exit);
        let command = Rc::new(command);
        let channel = &mut router.senders[0];
        channel.slots.take();
        channel.packets.push_back(Packet { command, bytes: header + payload, targets, exit, ready: times.landed });
        self.set_alarm(id, times.landed);
        times
    }

    /// Lets a router do the next thing that it can. `networks` are the NoCs of all chips.
    pub fn wake(&mut self, now: Cycle, id: RouterId, networks: &mut [Network]) {
        if self.routers[id].alarm.take_if(|alarm| *alarm <= now).is_none() {
            return;
        }
        let send = self.next_send(now, id);
        let lanes = 0..self.routers[id].lanes.len();
        let receive = lanes.filter_map(|lane| self.next_receive(id, lane)).min_by_key(|(time, ..)| *time);
        let router = &mut self.routers[id];
        let due = |time: Cycle| time.max(router.busy_until) <= now;
        let can_send = send.is_some_and(|(time, _)| due(time));
        match (send, receive) {
            (_, Some((time, lane, branches))) if due(time) && (router.receives_next || !can_send) => {
                self.receive(now, id, lane, branches, networks);
            }
            (Some((_, channel)), _) if can_send => self.send(now, id, channel),
            (send, receive) => {
                let next = send.map(|(time, _)| time).into_iter().chain(receive.map(|(time, ..)| time)).min();
                if let Some(time) = next {
                    self.set_alarm(id, time);
                }
            }
        }
    }

    /// The sides whose routers hold packets. Once nothing more happens, they are deadlocked.
    pub fn holding(&self) -> impl Iterator<Item = (ChipId, Direction)> {
        let holds = |router: &&Router<T>| router.senders.iter().any(|channel| !channel.packets.is_empty());
        self.routers.iter().filter(holds).map(|router| router.side)
    }

    fn set_alarm(&mut self, id: RouterId, time: Cycle) {
        let router = &mut self.routers[id];
        let time = time.max(router.busy_until);
        if router.alarm.is_none_or(|alarm| time < alarm) {
            router.alarm = Some(time);
            self.notices.push(Notice::Wake(time, id));
        }
    }

    /// The index of one of a router's send channels, which is made when first needed.
    fn send_channel(&mut self, id: RouterId, feeder: Option<RouterId>, virtual_channel: usize) -> usize {
        let is_it = |channel: &SendChannel<T>| channel.feeder == feeder && channel.virtual_channel == virtual_channel;
        if let Some(index) = self.routers[id].senders.iter().position(is_it) {
            return index;
        }
        let (topology, (chip, side)) = (self.tables.topology(), self.routers[id].side);
        let goes_straight = feeder.is_some_and(|feeder| self.routers[feeder].side.1 == side.opposite());
        let enters_ring = topology.is_ring(chip.mesh, MeshAxis::of(side)) && !goes_straight;
        self.lane(id, virtual_channel);
        let senders = &mut self.routers[id].senders;
        let need = 1 + usize::from(enters_ring && topology.bubble_rule);
        let slots = Credits::new(topology.send_slots);
        senders.push(SendChannel { feeder, virtual_channel, need, packets: VecDeque::new(), slots });
        senders.len() - 1
    }

    fn lane(&mut self, id: RouterId, virtual_channel: usize) -> &mut Lane<T> {
        let lanes = &mut self.routers[id].lanes;
        let slots = self.tables.topology().receive_slots;
        let new = || Lane { credits: Credits::new(slots), received: VecDeque::new() };
        lanes.resize_with(lanes.len().max(virtual_channel + 1), new);
        &mut lanes[virtual_channel]
    }

    /// The send channel that can go soonest, and when. Those that can go now take turns.
    fn next_send(&self, now: Cycle, id: RouterId) -> Option<(Cycle, usize)> {
        let router = &self.routers[id];
        let link_ready = router.link_free.saturating_sub(self.lead(self.spec.send)).max(now);
        let ready =
            (0..router.senders.len()).map(|step| (router.turn + step) % router.senders.len()).filter_map(|index| {
                let channel = &router.senders[index];
                let room = router.lanes[channel.virtual_channel].credits.at(channel.need)?;
                Some((channel.packets.front()?.ready.max(room).max(link_ready), index))
            });
        ready.min_by_key(|(time, _)| *time)
    }

    fn send(&mut self, now: Cycle, id: RouterId, index: usize) {
        let launched = now + self.lead(self.spec.send);
        let done = launched + self.spec.bookkeeping;
        let router = &mut self.routers[id];
        let channel = &mut router.senders[index];
        let (Some(packet), Some(peer)) = (channel.packets.pop_front(), router.peer) else { return };
        let feeder = channel.feeder;
        let virtual_channel = channel.virtual_channel;
        router.lanes[virtual_channel].credits.take();
        router.link_free = launched + self.spec.wire_cycles(packet.bytes, self.clock_mhz);
        (router.worked, router.carried) = (router.worked + done - now, router.carried + router.link_free - launched);
        let arrived = router.link_free + self.spec.link_latency;
        let acked = arrived + self.spec.link_latency;
        channel.slots.give(acked);
        (router.busy_until, router.turn, router.receives_next) = (done, index + 1, true);
        self.lane(peer, virtual_channel).received.push_back(Packet { ready: arrived, ..packet });
        self.set_alarm(peer, arrived);
        self.set_alarm(id, done);
        match feeder {
            Some(feeder) => self.set_alarm(feeder, acked),
            None => self.notices.push(Notice::SlotFreed(acked, id)),
        }
    }

    /// When the first packet of a receive channel can move on, which needs a slot in every router that it goes to.
    fn next_receive(&mut self, id: RouterId, lane: usize) -> Option<(Cycle, usize, Branches)> {
        let router = &self.routers[id];
        let (packet, (here, entrance)) = (router.lanes[lane].received.front()?, router.side);
        let crossed = self.routers[router.peer?].side.0.mesh != here.mesh;
        let mut time = packet.ready;
        let mut exit = packet.exit;
        let mut branches = Branches::new();
        for &target in packet.targets.iter().filter(|target| **target != here) {
            let heading = entrance.opposite();
            let axis = MeshAxis::of(entrance);
            // A packet keeps its heading along an axis, even the long way round a ring.
            let goes_on =
                !crossed && target.mesh == here.mesh && axis.position(target.coord) != axis.position(here.coord);
            let side = if goes_on { heading } else { self.tables.next_hop(here, target, &mut exit)? };
            let next = self.id(here, side, self.plane_of(id));
            match branches.iter_mut().find(|(known, ..)| *known == next) {
                Some((_, _, targets, _)) => targets.push(target),
                None => branches.push((next, 0, Targets::from_slice(&[target]), exit)),
            }
        }
        for (next, channel, ..) in &mut branches {
            *channel = self.send_channel(*next, Some(id), lane + usize::from(crossed));
            time = time.max(self.routers[*next].senders[*channel].slots.at(1)?);
        }
        Some((time, lane, branches))
    }

    fn receive(&mut self, now: Cycle, id: RouterId, lane: usize, branches: Branches, networks: &mut [Network]) {
        let mut time = now + self.lead(self.spec.receive);
        let router = &mut self.routers[id];
        let (Some(packet), Some(peer)) = (router.lanes[lane].received.pop_front(), router.peer) else { return };
        let here = router.side.0;
        let from = Endpoint::Ethernet(router.tile);
        let network = &mut networks[self.tables.index_of(here)];
        let mut emptied = time;
        let mut relay = |time: &mut Cycle, to, bytes| {
            let times = network.relay(*time, NocId::Noc1, from, to, bytes);
            (*time, emptied) = (times.issued, times.sent);
            times
        };
        for (next, channel, targets, exit) in branches {
            let router = &mut self.routers[next];
            let ready = relay(&mut time, Endpoint::Ethernet(router.tile), packet.bytes).landed;
            let channel = &mut router.senders[channel];
            let command = Rc::clone(&packet.command);
            channel.slots.take();
            channel.packets.push_back(Packet { command, bytes: packet.bytes, targets, exit, ready });
            self.set_alarm(next, ready);
        }
        let router = &mut self.routers[id];
        if packet.targets.contains(&here) {
            let mut landings = SmallVec::new();
            for &(bank, bytes) in &packet.command.writes {
                let times = relay(&mut time, Endpoint::Memory(bank), bytes);
                router.flushed = router.flushed.max(times.acked);
                landings.push(times.landed);
            }
            if let Some((core, flush)) = packet.command.increment {
                time = if flush { time.max(router.flushed) } else { time };
                landings.push(relay(&mut time, Endpoint::Memory(Bank::L1(core)), WORD).landed);
            }
            self.notices.push(Notice::Landed(here, packet.command, landings));
        }
        time += self.spec.bookkeeping;
        (router.busy_until, router.receives_next, router.worked) = (time, false, router.worked + time - now);
        let completed = emptied + self.spec.link_latency;
        self.routers[peer].lanes[lane].credits.give(completed);
        self.set_alarm(peer, completed);
        self.set_alarm(id, time);
    }

    /// The part of a router's `work` on a packet that comes before the packet moves.
    fn lead(&self, work: Cycle) -> Cycle {
        work - self.spec.bookkeeping + if self.tables.topology().one_dimensional { 0 } else { self.spec.turns }
    }
}
