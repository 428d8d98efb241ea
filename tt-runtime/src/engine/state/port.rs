//! The transfers that one kernel has in flight on one NoC.

use smallvec::SmallVec;
use tt_kernel_ir::Cores;
use tt_kernel_ir::ir::{Barrier, Loc};

use crate::noc::Cycle;
use crate::order::{ChannelId, Mark};

/// Transfers that complete in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Traffic {
    /// Both ends of reads.
    Reads,
    /// The sources of writes and multicasts.
    Sources,
    /// Writes and sets to one core, or to DRAM.
    Writes,
    /// Multicasts, as one core receives them.
    Multicasts,
    /// Increments to one core.
    Atomics,
}

impl Traffic {
    /// The barrier that completes it. A write barrier also completes `Sources`.
    pub fn barrier(self) -> Barrier {
        match self {
            Self::Reads => Barrier::Read,
            Self::Sources => Barrier::Flush,
            Self::Writes | Self::Multicasts => Barrier::Write,
            Self::Atomics => Barrier::Atomic,
        }
    }
}

pub(crate) struct Stream {
    pub traffic: Traffic,
    pub id: Option<u32>,
    pub channel: ChannelId,
    /// When its barrier can pass.
    pub done: Cycle,
    /// When its last transfer lands.
    pub landed: Cycle,
    /// What a flush has seen leave, and when that lands.
    pub flushed: Option<(Mark, Cycle)>,
    /// Its first transfer that no barrier has waited for.
    pub outstanding: Option<Loc>,
}

#[derive(Default)]
pub(crate) struct Port {
    pub streams: Vec<Stream>,
    /// The streams of each destination: first those of none or of DRAM, then those of each core of the grid.
    pub by_destination: Vec<SmallVec<[u32; 4]>>,
    /// The streams that have something outstanding.
    pub busy: Vec<u32>,
    /// The cores, and the source, of a linked multicast that is still holding its path.
    pub link: Option<(Cores, Loc)>,
}

impl Port {
    pub fn is_idle(&self) -> bool {
        self.busy.is_empty()
    }
}

/// Where a transfer goes in a [`Port`].
#[derive(Clone, Copy)]
pub(crate) struct Lane {
    pub noc: u8,
    pub id: Option<u32>,
}
