//! The order of what the fabric delivers.
//!
//! The writes from one router to one chip land in order, and so do its increments of one semaphore there. A router's
//! increments are posted, so the NoC does not order those of two semaphores.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use smallvec::SmallVec;

use crate::Site;
use crate::{Access, AccessKind, Channels, Clock, CoreId, Mark, Thread};

/// The semaphore that a stream increments. A stream of writes has none.
type Incremented<Semaphore> = Option<(CoreId, Semaphore)>;

/// The parameters are the caller's ids.
pub struct FabricOrder<Router, Chip, Semaphore> {
    /// The last access of each stream.
    streams: BTreeMap<(Router, Chip, Incremented<Semaphore>), Access>,
    /// The chips that each router's clients know to have started.
    started: BTreeSet<(Router, Chip)>,
}

impl<Router, Chip, Semaphore> Default for FabricOrder<Router, Chip, Semaphore> {
    fn default() -> Self {
        Self { streams: BTreeMap::new(), started: BTreeSet::new() }
    }
}

impl<Router: Copy + Ord, Chip: Copy + Ord, Semaphore: Copy + Ord> FabricOrder<Router, Chip, Semaphore> {
    /// Whether a client of `router`, this one or an earlier, has heard from a chip whose cores are `cores`.
    pub fn knows_started(&mut self, router: Router, chip: Chip, cores: &Range<CoreId>, clock: &Clock) -> bool {
        if self.started.contains(&(router, chip)) {
            return true;
        }
        let mut threads = (cores.start.index()..cores.end.index()).map(CoreId::new).flat_map(Thread::on);
        let has_heard = threads.any(|thread| clock.get(thread) > 0);
        if has_heard {
            self.started.insert((router, chip));
        }
        has_heard
    }

    /// Adds a write, or an increment, to those that go from a router to a chip.
    pub fn add(
        &mut self,
        channels: &mut Channels,
        router: Router,
        chip: Chip,
        semaphore: Incremented<Semaphore>,
        site: Site,
    ) -> Access {
        let key = (router, chip, semaphore);
        let channel = self.streams.get(&key).and_then(Access::channel).unwrap_or_else(|| channels.add());
        let kind = if semaphore.is_some() { AccessKind::Signal } else { AccessKind::Arrive };
        let access = Access { thread: site.thread, stamp: channels.stamp(channel), loc: site.loc, kind };
        self.streams.insert(key, access);
        access
    }

    /// What has landed once an increment has: its own stream and, if it flushes, the router's writes to that chip.
    pub fn behind(
        &self,
        channels: &mut Channels,
        (router, chip): (Router, Chip),
        increment: &Access,
        flushes: bool,
    ) -> SmallVec<[Mark; 2]> {
        let writes = self.streams.get(&(router, chip, None)).filter(|_| flushes);
        writes.into_iter().chain([increment]).filter_map(Access::channel).map(|id| channels.mark(id)).collect()
    }

    /// The last access of each stream, with the chip that it goes to.
    pub fn last_accesses(&self) -> impl Iterator<Item = (Chip, &Access)> {
        self.streams.iter().map(|((_, chip, _), access)| (*chip, access))
    }
}
