//! What a unit of a core does for a stretch of time.

use tt_kernel_ir::ir::{Barrier, Loc, Side};

use crate::launch::{BufferId, SemaphoreId};
use crate::noc::Cycle;
use crate::order::Thread;

tt_kernel_ir::id! {
    /// A line of a kernel, among those of all kernels of a launch.
    pub(crate) struct LineId;
    /// A buffer on one core, among those of all cores of a launch.
    pub(crate) struct RingId;
}

impl LineId {
    /// The line of `loc`, in a kernel whose first line this is.
    #[inline(always)]
    pub fn plus(self, loc: Loc) -> Self {
        Self(self.0 + loc.index() as u32)
    }
}

/// A part of a core that keeps its own time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unit {
    /// The RISC-V that runs a kernel's instructions.
    Processor,
    Unpack,
    /// The matrix and vector units.
    Math,
    Pack,
}

impl Unit {
    pub const COUNT: usize = 4;
}

/// What a unit waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    Starved(BufferId),
    Full(BufferId),
    Semaphore(SemaphoreId),
    Barrier(Barrier),
    /// The NoC has not taken the last packet.
    Network,
    /// A router of the fabric has no room.
    Slot,
    Dst,
    /// Another thread of the same compute kernel.
    Thread,
}

impl Cause {
    #[inline]
    pub fn buffer(buffer: BufferId, side: Side) -> Self {
        if side == Side::Front { Self::Starved(buffer) } else { Self::Full(buffer) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Activity {
    Work,
    Stall(Cause),
}

/// A stretch of one unit's time.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    pub thread: Thread,
    pub line: LineId,
    pub unit: Unit,
    pub activity: Activity,
    pub start: Cycle,
    pub end: Cycle,
}
