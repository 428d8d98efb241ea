//! The fabric during a run: drives its routers, carries out what they deliver, and checks what is left at the end.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use smallvec::SmallVec;
use tt_kernel_ir::{Code, Core, Diagnostic, fault};

use super::events::Event;
use super::memory::Run;
use super::task::Task;
use super::world::World;
use crate::error::Result;
use crate::fabric::{Notice, RouterId, Routers, RoutingTables};
use crate::order::{Access, Change, ROLES, Thread};

/// What a packet does on one chip.
pub(super) struct Arrival {
    pub chip: u32,
    /// Where each chunk goes.
    pub runs: SmallVec<[Run; 2]>,
    /// The index of a semaphore, and what is added to it.
    pub signal: Option<(u32, u32)>,
}

pub(super) struct Cargo {
    pub arrivals: SmallVec<[Arrival; 2]>,
    /// Under a shuffled schedule, the parcel of each chunk.
    pub parcels: Range<u32>,
}

/// The worker's end of a router.
#[derive(Clone, Copy, Default)]
pub(super) struct Client {
    /// The last `connect` or `close`, and whether it was a `connect`.
    pub last: Option<(Access, bool)>,
    /// The thread that is waiting for a slot.
    pub waiter: Option<Thread>,
}

pub(super) struct Fabric<'p> {
    tables: &'p RoutingTables,
    pub routers: Routers<'p, Cargo>,
    /// By router.
    pub clients: Vec<Client>,
    /// The last of the writes from a router to a chip, and of the increments to each of its cores. Each such stream
    /// lands in order.
    pub streams: BTreeMap<(RouterId, u32, Option<Core>), Access>,
    /// The chips that each router's clients know to have started.
    pub greeted: BTreeSet<(RouterId, u32)>,
}

impl<'p> Fabric<'p> {
    pub fn new(tables: &'p RoutingTables) -> Self {
        let routers = Routers::new(tables);
        let clients = vec![Client::default(); routers.count()];
        Self { tables, routers, clients, streams: BTreeMap::new(), greeted: BTreeSet::new() }
    }
}

impl World<'_> {
    pub fn wake_router(&mut self, router: RouterId) {
        if let Some(fabric) = &mut self.fabric {
            fabric.routers.wake(self.events.now, router, &mut self.networks);
        }
        self.follow_routers();
    }

    /// Turns what the routers have done into events.
    pub fn follow_routers(&mut self) {
        let Some(Fabric { tables, routers, clients, .. }) = &mut self.fabric else { return };
        for notice in routers.notices.drain(..) {
            match notice {
                Notice::Wake(time, router) => {
                    let delay = self.events.jitter();
                    self.events.push(time + delay, Event::Router(router));
                }
                Notice::SlotFreed(time, router) => {
                    if let Some(thread) = clients[router as usize].waiter.take() {
                        self.events.push(time, Event::Resume(thread));
                    }
                }
                Notice::Landed(chip, command, times) => {
                    let (Cargo { arrivals, parcels }, chip) = (&command.cargo, tables.number(chip));
                    for (target, arrival) in (0..).zip(arrivals).filter(|(_, arrival)| arrival.chip == chip) {
                        for (parcel, time) in parcels.clone().zip(&times) {
                            self.events.push(*time, Event::Deliver(parcel, target));
                        }
                        if let Some(((semaphore, amount), time)) = arrival.signal.zip(times.last()) {
                            self.events.push(*time, Event::Signal(semaphore, Change::Add(amount)));
                        }
                    }
                }
            }
        }
    }

    /// Fails if the routers are stuck, now that no event is left.
    pub fn check_routers(&self) -> Result<()> {
        let stuck: Vec<_> = self.fabric.iter().flat_map(|fabric| fabric.routers.holding()).collect();
        let Some((chip, side)) = stuck.first() else { return Ok(()) };
        let message = format!("deadlock: {} hold packets that cannot move", fault::count(stuck.len() as u32, "router"));
        let error = Diagnostic::new(Code::FabricDeadlock, message)
            .note(format!(
                "the first is on the {side} side of {chip}; each waits for a slot in the next, round a full ring"
            ))
            .help("leave out `without_bubble_rule`: the rule keeps one slot of every ring free");
        Err(error.into())
    }

    /// Fails if a chip can end its launch before a packet for it has landed.
    pub fn check_received(&self, tasks: &[Task<'_>]) -> Result<()> {
        let Some((fabric, chips)) = self.fabric.as_ref().zip(self.placed.chips.as_ref()) else { return Ok(()) };
        for ((_, chip, core), last) in &fabric.streams {
            let (id, cores) = &chips.each[*chip as usize];
            let there = tasks[tasks.partition_point(|task| task.thread < cores.start * ROLES)..].iter();
            if there
                .take_while(|task| task.position() < cores.end)
                .any(|task| self.channels.is_before(last, &task.clock))
            {
                continue;
            }
            let (what, help) = match core {
                Some(_) => ("increment", "make a kernel there wait for every increment that is sent to it"),
                None => (
                    "write",
                    "follow the last write with an `increment` on the same connection, and wait for that there",
                ),
            };
            let error =
                Diagnostic::new(Code::ExitInFlight, format!("{id} can end its launch before this {what} lands"))
                    .note("the fabric acknowledges nothing, so it could land in the middle of that chip's next launch")
                    .help(help);
            return Err(self.label_access(error, last, "sends it").into());
        }
        Ok(())
    }
}
