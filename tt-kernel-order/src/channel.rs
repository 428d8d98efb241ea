//! When an access is over. A kernel's own access is over at once; a transfer's is over when it has been observed.

use tt_kernel_ir::TransferEnd;
use tt_kernel_ir::ir::Loc;

use crate::clock::{Clock, Thread};

tt_kernel_ir::id! {
    /// A queue of transfers that complete in order.
    pub struct ChannelId;
}

/// When an access happens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stamp {
    /// In this epoch of its thread.
    Epoch(u32),
    /// Some time before this batch of this channel completes.
    InFlight(ChannelId, u32),
}

/// What touched memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccessKind {
    Load,
    Store,
    Unpack,
    Pack,
    /// The packer's read of a page that it adds to.
    Accumulate,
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
    /// The end of a transfer that it is, if a barrier of its own kernel can free it.
    #[inline]
    pub fn transfer_end(self) -> Option<TransferEnd> {
        match self {
            Self::Fetch => Some(TransferEnd::ReadSource),
            Self::Fill => Some(TransferEnd::ReadTarget),
            Self::Send => Some(TransferEnd::WriteSource),
            Self::Deliver => Some(TransferEnd::WriteTarget),
            Self::Load | Self::Store | Self::Unpack | Self::Pack | Self::Accumulate | Self::Arrive | Self::Signal => {
                None
            }
        }
    }

    #[inline]
    pub fn writes(self) -> bool {
        matches!(self, Self::Store | Self::Pack | Self::Fill | Self::Deliver | Self::Arrive)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub thread: Thread,
    pub stamp: Stamp,
    pub loc: Loc,
    pub kind: AccessKind,
}

impl Access {
    #[inline]
    pub fn channel(&self) -> Option<ChannelId> {
        match self.stamp {
            Stamp::InFlight(channel, _) => Some(channel),
            Stamp::Epoch(_) => None,
        }
    }
}

/// A line of a kernel on one core.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    pub thread: Thread,
    pub loc: Loc,
}

impl Site {
    #[inline]
    pub fn of(access: &Access) -> Self {
        Self { thread: access.thread, loc: access.loc }
    }
}

/// The first `batches` batches of a channel.
#[derive(Clone, Copy, Debug)]
pub struct Mark {
    pub channel: ChannelId,
    pub batches: u32,
}

impl Mark {
    #[inline]
    pub fn covers(&self, access: &Access) -> bool {
        matches!(access.stamp, Stamp::InFlight(channel, batch) if channel == self.channel && batch < self.batches)
    }
}

struct Channel {
    closed: u32,
    /// Whether batch number `closed` has a transfer in it.
    open: bool,
    /// The first thread to see a batch complete, which is most often the only one. It is nobody until it has epochs.
    first: Observer,
    others: Vec<Observer>,
}

struct Observer {
    thread: Thread,
    /// The epoch in which it saw each batch complete.
    epochs: Vec<u32>,
}

impl Observer {
    /// Whether whoever has `clock` knows that this thread has seen `batch` complete.
    #[inline(always)]
    fn has_told(&self, batch: u32, clock: &Clock) -> bool {
        self.epochs.get(batch as usize).is_some_and(|epoch| *epoch <= clock.get(self.thread))
    }
}

impl Channel {
    #[inline(never)]
    fn observer(&mut self, thread: Thread) -> &mut Observer {
        if self.first.epochs.is_empty() {
            self.first.thread = thread;
            return &mut self.first;
        }
        let position = self.others.iter().position(|other| other.thread == thread).unwrap_or_else(|| {
            self.others.push(Observer { thread, epochs: Vec::new() });
            self.others.len() - 1
        });
        &mut self.others[position]
    }

    #[inline(never)]
    fn others_have_told(&self, batch: u32, clock: &Clock) -> bool {
        self.others.iter().any(|other| other.has_told(batch, clock))
    }
}

#[derive(Default)]
pub struct Channels(Vec<Channel>);

impl Channels {
    pub fn add(&mut self) -> ChannelId {
        let first = Observer { thread: Thread::new(0), epochs: Vec::new() };
        ChannelId::push(&mut self.0, Channel { closed: 0, open: false, first, others: Vec::new() })
    }

    /// The stamp of a transfer that joins a channel now.
    #[inline]
    pub fn stamp(&mut self, id: ChannelId) -> Stamp {
        let channel = &mut self.0[id];
        channel.open = true;
        Stamp::InFlight(id, channel.closed)
    }

    /// Everything that a channel holds so far. Later transfers are not part of it.
    #[inline]
    pub fn mark(&mut self, id: ChannelId) -> Mark {
        let channel = &mut self.0[id];
        channel.closed += u32::from(std::mem::take(&mut channel.open));
        Mark { channel: id, batches: channel.closed }
    }

    /// Records that `thread`, whose clock is `clock`, now knows the transfers of `mark` to be complete.
    #[inline(always)]
    pub fn observe(&mut self, mark: Mark, thread: Thread, clock: &Clock) {
        let channel = &mut self.0[mark.channel];
        let observer = if channel.first.thread == thread { &mut channel.first } else { channel.observer(thread) };
        while observer.epochs.len() < mark.batches as usize {
            observer.epochs.push(clock.get(thread));
        }
    }

    /// Whether `access` is over for whoever has `clock`.
    #[inline(always)]
    pub fn is_before(&self, access: &Access, clock: &Clock) -> bool {
        match access.stamp {
            Stamp::Epoch(epoch) => epoch <= clock.get(access.thread),
            // A transfer that only an earlier run has seen may have no channel yet.
            Stamp::InFlight(channel, batch) => match self.0.get(channel.index()) {
                Some(channel) => channel.first.has_told(batch, clock) || channel.others_have_told(batch, clock),
                None => false,
            },
        }
    }
}
