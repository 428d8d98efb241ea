//! When an access is over. A kernel's own access is over at once; a transfer's is over when it has been observed.

use smallvec::SmallVec;
use tt_kernel_ir::ir::Loc;

use super::clock::{Clock, Thread};

/// A queue of transfers that complete in order.
pub(crate) type ChannelId = u32;

/// When an access happens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stamp {
    /// In this epoch of its thread.
    Epoch(u32),
    /// Some time before this batch of this channel completes.
    InFlight(ChannelId, u32),
}

/// What touched memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AccessKind {
    Load,
    Store,
    Unpack,
    Pack,
    /// The source of a read.
    Fetch,
    /// The destination of a read or a zero fill.
    Fill,
    /// The source of a write or multicast.
    Send,
    /// The destination of a write or multicast.
    Deliver,
    /// The destination of a write from another chip.
    Arrive,
    /// An operation on a semaphore.
    Signal,
}

impl AccessKind {
    pub fn writes(self) -> bool {
        matches!(self, Self::Store | Self::Pack | Self::Fill | Self::Deliver | Self::Arrive)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Access {
    pub thread: Thread,
    pub stamp: Stamp,
    pub loc: Loc,
    pub kind: AccessKind,
}

impl Access {
    pub fn channel(&self) -> Option<ChannelId> {
        match self.stamp {
            Stamp::InFlight(channel, _) => Some(channel),
            Stamp::Epoch(_) => None,
        }
    }
}

/// The first `batches` batches of a channel.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Mark {
    pub channel: ChannelId,
    pub batches: u32,
}

impl Mark {
    pub fn covers(&self, access: &Access) -> bool {
        matches!(access.stamp, Stamp::InFlight(channel, batch) if channel == self.channel && batch < self.batches)
    }
}

#[derive(Default)]
struct Channel {
    closed: u32,
    /// Whether batch number `closed` has a transfer in it.
    open: bool,
    /// For each thread that has seen batches complete, the epoch in which it saw each.
    observers: SmallVec<[(Thread, Vec<u32>); 1]>,
}

#[derive(Default)]
pub(crate) struct Channels(Vec<Channel>);

impl Channels {
    pub fn add(&mut self) -> ChannelId {
        self.0.push(Channel::default());
        self.0.len() as ChannelId - 1
    }

    /// The stamp of a transfer that joins a channel now.
    #[inline]
    pub fn stamp(&mut self, id: ChannelId) -> Stamp {
        let channel = &mut self.0[id as usize];
        channel.open = true;
        Stamp::InFlight(id, channel.closed)
    }

    /// Everything that a channel holds so far. Later transfers are not part of it.
    #[inline]
    pub fn mark(&mut self, id: ChannelId) -> Mark {
        let channel = &mut self.0[id as usize];
        channel.closed += u32::from(std::mem::take(&mut channel.open));
        Mark { channel: id, batches: channel.closed }
    }

    /// Records that `thread`, whose clock is `clock`, now knows the transfers of `mark` to be complete.
    #[inline]
    pub fn observe(&mut self, mark: Mark, thread: Thread, clock: &Clock) {
        let observers = &mut self.0[mark.channel as usize].observers;
        let position = observers.iter().position(|(observer, _)| *observer == thread).unwrap_or_else(|| {
            observers.push((thread, Vec::new()));
            observers.len() - 1
        });
        let epochs = &mut observers[position].1;
        epochs.resize(epochs.len().max(mark.batches as usize), clock.get(thread));
    }

    /// Whether `access` is over for whoever has `clock`.
    #[inline(always)]
    pub fn is_before(&self, access: &Access, clock: &Clock) -> bool {
        match access.stamp {
            Stamp::Epoch(epoch) => epoch <= clock.get(access.thread),
            // A transfer that is only foreseen may have no channel yet.
            Stamp::InFlight(channel, batch) => self.0.get(channel as usize).is_some_and(|channel| {
                let has_seen = |(observer, epochs): &(Thread, Vec<u32>)| {
                    epochs.get(batch as usize).is_some_and(|epoch| *epoch <= clock.get(*observer))
                };
                channel.observers.iter().any(has_seen)
            }),
        }
    }
}
