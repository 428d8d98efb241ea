//! The routers during a run, with their clients and what they carry.

use super::memory::Run;
use crate::fabric::{RouterId, Routers, RoutingTables};
use crate::order::{Access, Thread};
use smallvec::SmallVec;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// What a packet does on one chip.
pub(crate) struct Arrival {
    pub chip: u32,
    /// Where each chunk goes.
    pub runs: SmallVec<[Run; 2]>,
    /// The index of a semaphore, and what is added to it.
    pub signal: Option<(u32, u32)>,
}

pub(crate) struct Cargo {
    pub arrivals: SmallVec<[Arrival; 2]>,
    /// Under a shuffled schedule, the parcel of each chunk.
    pub parcels: Range<u32>,
}

/// The worker's end of a router.
#[derive(Clone, Copy, Default)]
pub(crate) struct Client {
    /// The last `connect` or `close`, and whether it was a `connect`.
    pub last: Option<(Access, bool)>,
    /// The thread that is waiting for a slot.
    pub waiter: Option<Thread>,
}

pub(crate) struct Fabric<'p> {
    pub tables: &'p RoutingTables,
    pub routers: Routers<'p, Cargo>,
    /// By router.
    pub clients: Vec<Client>,
    /// The last of the writes from a router to a chip, and of the increments of each semaphore there. Each such stream
    /// lands in order. A router's increments are posted, so the NoC does not order those of two semaphores.
    pub streams: BTreeMap<(RouterId, u32, Option<u32>), Access>,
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
