//! The state of one core.

use std::collections::BTreeSet;

use super::{Memory, Storage};
use crate::engine::address::AreaId;
use crate::engine::data::{Area, Areas, Copies};
use crate::engine::protocol::{Counter, Ring};
use crate::engine::setup::Setup;
use crate::launch::{BufferId, CoreId, PlacedBuffer, SemaphoreId};
use crate::noc::Cycle;
use crate::order::{Channels, Clock, CursorHistory, LaterSignals, Shadows, Signals};

pub(in crate::engine) struct CoreState<'p> {
    pub buffers: Vec<Buffer<'p>>,
    pub semaphores: Vec<Semaphore>,
    /// What the NoC has moved into or out of its L1 since its compute kernel last waited for pages.
    pub noc_bytes: u64,
}

/// A circular buffer or scratch on one core.
pub(in crate::engine) struct Buffer<'p> {
    pub placed: &'p PlacedBuffer,
    pub ring: Ring<'p, Handover>,
    pub history: CursorHistory,
    pub storage: Storage<'p>,
    /// If it is the largest in a shared memory, which buffers have the present bytes of that.
    pub copies: Copies,
    /// In a shared memory, the slots that accept what was written through other buffers, until they are popped.
    pub kept: BTreeSet<u32>,
    /// The byte of its memory at which its first slot starts, for each [`Side`](tt_kernel_ir::ir::Side).
    pub starts: [u32; 2],
}

/// What a push or pop tells the other end of its buffer.
pub(in crate::engine) struct Handover {
    pub time: Cycle,
    pub clock: Clock,
}

/// A semaphore on one core.
pub(in crate::engine) struct Semaphore {
    pub counter: Counter,
    pub signals: Signals,
}

/// Which semaphore, on which core.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::engine) struct SemaphoreAt {
    pub core: CoreId,
    pub semaphore: SemaphoreId,
}

impl<'p> CoreState<'p> {
    /// `later` gives what an earlier run found for each of its semaphores.
    pub fn new(setup: &Setup<'p>, core: CoreId, later: impl Iterator<Item = LaterSignals>) -> Self {
        let checks_memory = setup.start.checks_memory;
        let buffers = BufferId::enumerate(&setup.placed.buffers).map(|(id, buffer)| Buffer {
            placed: buffer,
            ring: Ring::new(&buffer.name, buffer.depth),
            history: CursorHistory::default(),
            storage: Storage {
                area: Area::of_buffer(AreaId::Buffer(core, id), buffer, checks_memory),
                shadows: Shadows::of_buffer(buffer.depth, checks_memory),
            },
            copies: Copies::default(),
            kept: BTreeSet::new(),
            starts: [0; 2],
        });
        let semaphores = later.map(|later| Semaphore { counter: Counter::default(), signals: Signals::new(later) });
        Self { buffers: buffers.collect(), semaphores: semaphores.collect(), noc_bytes: 0 }
    }
}

/// What an effect that stays on its core is given.
pub(in crate::engine) struct OwnCore<'a, 'p> {
    pub core: &'a mut CoreState<'p>,
    /// A shard lies in its core's L1, but is kept with its tensor. A core addresses only the cells of its own shards.
    pub(super) shards: &'a mut Vec<Storage<'p>>,
    /// To see whether a transfer is over.
    pub channels: &'a Channels,
}

impl<'p> OwnCore<'_, 'p> {
    #[inline(always)]
    fn storage(&mut self, area: AreaId) -> &mut Storage<'p> {
        match area {
            AreaId::Buffer(_, buffer) => &mut self.core.buffers[buffer].storage,
            AreaId::Tensor(tensor) => &mut self.shards[tensor],
        }
    }
}

impl<'p> Areas<'p> for OwnCore<'_, 'p> {
    #[inline(always)]
    fn area(&mut self, area: AreaId) -> &mut Area<'p> {
        &mut self.storage(area).area
    }
}

impl<'p> Memory<'p> for OwnCore<'_, 'p> {
    #[inline(always)]
    fn shadows(&mut self, area: AreaId) -> (&mut Shadows, &Channels) {
        let channels = self.channels;
        (&mut self.storage(area).shadows, channels)
    }

    fn core(&mut self, _: CoreId) -> (&mut CoreState<'p>, &Channels) {
        (self.core, self.channels)
    }
}
