//! The transfers that one kernel has in flight on one NoC.

use smallvec::SmallVec;
use tt_kernel_ir::ir::Loc;
use tt_kernel_ir::{Cores, TransferEnd};

use crate::noc::Cycle;
use crate::order::{ChannelId, Channels};

/// Transfers that complete in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Traffic {
    /// Both ends of reads.
    Reads,
    /// The sources of writes and multicasts.
    Sources,
    /// Writes and sets to one core, or to DRAM.
    Writes,
    /// Multicasts over one rectangle, as one core receives them. Another rectangle has other routes.
    Multicasts,
    /// Increments to one core.
    Atomics,
}

impl Traffic {
    const COUNT: usize = Self::Atomics as usize + 1;

    /// The end of its transfers that a barrier frees. One barrier frees both ends of a read.
    #[inline]
    pub fn end(self) -> TransferEnd {
        match self {
            Self::Reads => TransferEnd::ReadTarget,
            Self::Sources => TransferEnd::WriteSource,
            Self::Writes | Self::Multicasts => TransferEnd::WriteTarget,
            Self::Atomics => TransferEnd::IncrementTarget,
        }
    }
}

pub(crate) struct Stream {
    pub traffic: Traffic,
    pub id: Option<u32>,
    pub cores: Option<Cores>,
    pub channel: ChannelId,
    /// When its barrier can pass.
    pub done: Cycle,
    /// When its last transfer lands.
    pub landed: Cycle,
    /// Its first transfer that no barrier has waited for.
    pub outstanding: Option<Loc>,
}

#[derive(Default)]
pub(crate) struct Port {
    pub streams: Vec<Stream>,
    /// The streams of each destination: first those of none or of DRAM, then those of each core of the grid.
    pub by_destination: Vec<SmallVec<[u32; 4]>>,
    /// A short cut to the streams of the first destination that have no transaction id, by their traffic.
    usual: [Option<u32>; Traffic::COUNT],
    /// The streams that have something outstanding.
    pub busy: Vec<u32>,
    /// The cores, and the source, of a linked multicast that is still holding its path.
    pub link: Option<(Cores, Loc)>,
}

impl Port {
    pub fn is_idle(&self) -> bool {
        self.busy.is_empty()
    }

    /// The number of a stream, which is made if it is new.
    #[inline(always)]
    pub fn stream(&mut self, destination: usize, traffic: Traffic, lane: Lane, channels: &mut Channels) -> u32 {
        match (destination, lane.id, self.usual[traffic as usize]) {
            (0, None, Some(index)) => index,
            _ => self.find_stream(destination, traffic, lane, channels),
        }
    }

    #[inline(never)]
    fn find_stream(&mut self, destination: usize, traffic: Traffic, lane: Lane, channels: &mut Channels) -> u32 {
        if destination >= self.by_destination.len() {
            self.by_destination.resize_with(destination + 1, SmallVec::new);
        }
        let (id, cores) = (lane.id, lane.cores.filter(|_| traffic == Traffic::Multicasts));
        let is_it = |stream: &Stream| stream.traffic == traffic && stream.id == id && stream.cores == cores;
        if let Some(index) =
            self.by_destination[destination].iter().find(|index| is_it(&self.streams[**index as usize]))
        {
            return *index;
        }
        let (index, channel) = (self.streams.len() as u32, channels.add());
        self.streams.push(Stream { traffic, id, cores, channel, done: 0, landed: 0, outstanding: None });
        self.by_destination[destination].push(index);
        if destination == 0 && id.is_none() {
            self.usual[traffic as usize] = Some(index);
        }
        index
    }
}

/// Where a transfer goes in a [`Port`].
#[derive(Clone, Copy)]
pub(crate) struct Lane {
    pub noc: u8,
    pub id: Option<u32>,
    /// The rectangle of a multicast.
    pub cores: Option<Cores>,
}

impl Lane {
    pub fn plain(noc: u8) -> Self {
        Self { noc, id: None, cores: None }
    }
}
