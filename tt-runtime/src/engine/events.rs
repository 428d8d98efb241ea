//! The queue of things to happen. Ties go to what was queued first, so a run repeats exactly.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use super::data::ParcelId;
use super::state::SemaphoreAt;
use crate::fabric::RouterId;
use crate::launch::ChipIndex;
use crate::noc::{Cycle, Wake};
use crate::order::{Change, Thread};

/// The longest delay that a shuffled schedule adds at once. It is a few round trips, so anything can overtake.
const MAX_JITTER: Cycle = 3000;

#[derive(Clone, Copy, Debug)]
pub(super) enum Event {
    Resume(Thread),
    /// A set or increment reaches a semaphore.
    Signal(SemaphoreAt, Change),
    /// A write between the cores of a chip may be able to go on.
    Network(ChipIndex, Wake),
    /// A router of the fabric may have work.
    Router(RouterId),
    /// Under a shuffled schedule, a parcel's source is read.
    Send(ParcelId),
    /// Under a shuffled schedule, a parcel reaches its target of this number.
    Deliver(ParcelId, u32),
}

struct Entry {
    time: Cycle,
    number: u64,
    event: Event,
}

impl Ord for Entry {
    fn cmp(&self, other: &Self) -> Ordering {
        let key = |entry: &Self| u128::from(entry.time) << 64 | u128::from(entry.number);
        key(other).cmp(&key(self))
    }
}

impl PartialOrd for Entry {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        self.number == other.number
    }
}

impl Eq for Entry {}

pub(super) struct Events {
    heap: BinaryHeap<Entry>,
    /// Tasks that a push or pop has unblocked.
    unblocked: Vec<Thread>,
    queued: u64,
    pub now: Cycle,
    shuffle: Option<fastrand::Rng>,
}

impl Events {
    pub fn new(shuffle: Option<u64>) -> Self {
        Self {
            heap: BinaryHeap::new(),
            unblocked: Vec::new(),
            queued: 0,
            now: 0,
            shuffle: shuffle.map(fastrand::Rng::with_seed),
        }
    }

    pub fn push(&mut self, time: Cycle, event: Event) {
        self.queued += 1;
        self.heap.push(Entry { time: time.max(self.now), number: self.queued, event });
    }

    /// Resumes a task before any event, while its core's state is still in the host's cache. That is safe because
    /// pages carry their own times, and the task catches up before it does anything that others can see.
    pub fn unblock(&mut self, thread: Thread) {
        self.unblocked.push(thread);
    }

    pub fn pop(&mut self) -> Option<Event> {
        if let Some(thread) = self.unblocked.pop() {
            return Some(Event::Resume(thread));
        }
        let entry = self.heap.pop()?;
        self.now = entry.time;
        Some(entry.event)
    }

    /// Whether something has to happen before a task at `time` may act.
    pub fn any_before(&self, time: Cycle) -> bool {
        self.heap.peek().is_some_and(|next| next.time < time) || !self.unblocked.is_empty()
    }

    pub fn is_shuffled(&self) -> bool {
        self.shuffle.is_some()
    }

    /// A random delay under a shuffled schedule, and otherwise none.
    #[inline(always)]
    pub fn jitter(&mut self) -> Cycle {
        self.shuffle.as_mut().map_or(0, random_delay)
    }
}

#[cold]
fn random_delay(random: &mut fastrand::Rng) -> Cycle {
    if random.bool() { 0 } else { random.u64(..MAX_JITTER) }
}
