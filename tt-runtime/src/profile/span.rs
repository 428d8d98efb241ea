//! What a unit of a core does for a stretch of time.

use tt_kernel_ir::ir::{Barrier, Side};

use crate::noc::Cycle;
use crate::order::Thread;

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

/// What a unit waits for. Buffers and semaphores are given by their number in the launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    Starved(u16),
    Full(u16),
    Semaphore(u16),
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
    pub fn buffer(buffer: usize, side: Side) -> Self {
        if side == Side::Front { Self::Starved(buffer as u16) } else { Self::Full(buffer as u16) }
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
    /// The kernel's [`Recorder::first_line`] plus the effect's place in it.
    pub line: u32,
    pub unit: Unit,
    pub activity: Activity,
    pub start: Cycle,
    pub end: Cycle,
}
