//! Which of several writes between cores goes first.
//!
//! # Algorithm
//!
//! A router lets its inputs take turns at each output. So a core beside a crowded link gets half of it, the next core
//! a quarter, and so on. The near cores end early and move on to other destinations, which spreads the load. Booking
//! packets in the order of their issue would keep all cores in one convoy, and can take over three times as long.
//!
//! So a packet first claims the *gates* on its route, one after another. A gate is one virtual channel of a link, or
//! of the port into the destination. At a gate that is taken the packet queues, and keeps the gates behind it. Each
//! input of a router thus has at most one packet in the queue, and serving that in order is taking turns. A packet
//! that has all of its gates is booked as any other, and frees them when its tail is through.
//!
//! # Invariants
//!
//! - No cycle of packets waits for each other. A packet changes to a second set of gates where its ring closes, as the
//!   hardware's dateline bit has it, and it never returns to a ring of the direction that it has left.
//! - A gate with a queue is either kept by a packet, or has exactly one [`Wake`] to come.

use smallvec::SmallVec;

use super::transfer::Cycle;
use crate::chip::{MAX_HOPS, Route, Torus};

tt_kernel_ir::id! {
    /// One virtual channel of a link or port, on one side of the dateline.
    pub(crate) struct GateId;
    /// A write that has packets left to book. A thread has at most one, and gives it its own index.
    pub(crate) struct WriteId;
}

/// A reason to look at the network again.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Wake {
    /// A gate with a queue has become free.
    Gate(GateId),
    /// The next packet of a write is ready to leave.
    Packet(WriteId),
}

#[derive(Clone, Copy, Default)]
struct Gate {
    /// [`KEPT`] while its packet waits farther on.
    free_at: Cycle,
    queued: u32,
    /// The index of the write that freed it last.
    last_write: u32,
}

const KEPT: Cycle = Cycle::MAX;
/// A gate that has been free for this long is taken not to be wanted by others.
const QUIET_CYCLES: Cycle = 256;

/// The gates of a route, and how far a packet has come along them.
pub(super) struct Claim {
    gates: SmallVec<[GateId; MAX_HOPS]>,
    taken: usize,
    /// When the packet took its first gate.
    pub entered: Cycle,
    /// When it took its last one so far.
    pub time: Cycle,
}

impl Claim {
    /// Begins again, for a packet that can leave at `ready`.
    pub fn restart(&mut self, ready: Cycle) {
        self.taken = 0;
        self.time = ready;
    }
}

/// The gates of both NoCs of a chip.
#[derive(Default)]
pub(super) struct Arbiter {
    /// It grows as virtual channels are used.
    gates: Vec<Gate>,
    /// The packets that wait at any gate, in the order of their arrival. A kernel has at most one.
    queue: Vec<(GateId, WriteId)>,
    /// What the engine has yet to put among its events.
    pub wakes: Vec<(Cycle, Wake)>,
}

impl Arbiter {
    /// The gates of a route. `set` numbers its NoC and virtual channel together.
    pub fn claim_of(&mut self, torus: Torus, route: &Route, set: usize) -> Claim {
        let per_set = 2 * (torus.link_count() + torus.tile_count());
        if self.gates.len() < (set + 1) * per_set {
            self.gates.resize((set + 1) * per_set, Gate::default());
        }
        let gate = |channel: usize, has_wrapped| GateId::new(set * per_set + 2 * channel + usize::from(has_wrapped));
        let mut gates = SmallVec::new();
        let mut has_wrapped = false;
        let mut previous = None;
        for link in route.links() {
            if let Some(previous) = previous.replace(link) {
                has_wrapped = torus.are_parallel(previous, link) && (has_wrapped || link < previous);
            }
            gates.push(gate(link, has_wrapped));
        }
        gates.push(gate(torus.link_count() + torus.tile_index(route.to), has_wrapped));
        Claim { gates, taken: 0, entered: 0, time: 0 }
    }

    /// Whether no other write has had any of these gates lately. Then taking them ahead of time wrongs nobody.
    pub fn is_quiet(&self, write: WriteId, claim: &Claim) -> bool {
        claim.gates.iter().map(|&id| self.gates[id]).all(|gate| {
            let is_own = gate.last_write as usize == write.index() && gate.free_at <= claim.time;
            gate.queued == 0 && (is_own || gate.free_at <= claim.time.saturating_sub(QUIET_CYCLES))
        })
    }

    /// Takes gates until the packet has all of them, which gives `true`, or has to queue.
    pub fn advance(&mut self, write: WriteId, claim: &mut Claim) -> bool {
        while let Some(&id) = claim.gates.get(claim.taken) {
            let gate = &mut self.gates[id];
            if gate.queued > 0 || gate.free_at > claim.time {
                if gate.queued == 0 && gate.free_at != KEPT {
                    self.wakes.push((gate.free_at, Wake::Gate(id)));
                }
                gate.queued += 1;
                self.queue.push((id, write));
                return false;
            }
            self.take_next(claim);
        }
        true
    }

    /// Takes the first packet out of the queue of a gate that has become free. It must [`take_next`](Self::take_next).
    pub fn dequeue(&mut self, gate: GateId) -> WriteId {
        let place = self.queue.iter().position(|(other, _)| *other == gate);
        self.gates[gate].queued -= 1;
        self.queue.remove(place.expect("only a gate with a queue is woken")).1
    }

    /// Gives a packet its next gate, which no other keeps.
    pub fn take_next(&mut self, claim: &mut Claim) {
        let gate = &mut self.gates[claim.gates[claim.taken]];
        claim.time = claim.time.max(gate.free_at);
        gate.free_at = KEPT;
        if claim.taken == 0 {
            claim.entered = claim.time;
        }
        claim.taken += 1;
    }

    /// Frees all the gates of a packet that has been booked.
    pub fn release(&mut self, write: WriteId, claim: &Claim, time: Cycle) {
        for &id in &claim.gates {
            let gate = &mut self.gates[id];
            gate.free_at = time;
            gate.last_write = write.index() as u32;
            if gate.queued > 0 {
                self.wakes.push((time, Wake::Gate(id)));
            }
        }
    }
}
