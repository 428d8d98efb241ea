//! What the engine asks of the network, and what it learns.

use tt_kernel_ir::{Core, Cores};

use crate::chip::{Noc0Coord, NocId};
use crate::memory::Bank;

/// Time on a chip's clock.
pub(crate) type Cycle = u64;

/// One call of a kernel that moves data. Its cores and bank must exist.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Transfer {
    pub noc: NocId,
    pub initiator: Core,
    pub kind: TransferKind,
    pub bytes: u32,
    /// It matters to a write or an atomic. A read's data come back on any channel that is free.
    pub virtual_channel: u8,
    pub uses_state: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TransferKind {
    Read {
        from: Bank,
    },
    Write {
        to: Bank,
    },
    Atomic {
        to: Core,
    },
    /// A write to every core of a rectangle that is not empty.
    Multicast {
        to: Cores,
        /// Whether the initiator receives too, if it is inside.
        include_self: bool,
        /// Whether the path stays reserved for the initiator's next multicast to the same rectangle.
        linked: bool,
    },
}

/// One end of a write that the fabric makes or takes.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Endpoint {
    Memory(Bank),
    /// The L1 of an Ethernet tile.
    Ethernet(Noc0Coord),
}

/// The course of a transfer. No time is earlier than the one before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Times {
    /// The call returns to the kernel. This covers the RISC-V's work, and any stall while the network is backed up.
    pub issued: Cycle,
    /// How much of the call is that stall.
    pub held: Cycle,
    /// The source has been read and may change.
    pub sent: Cycle,
    /// The data is at every destination.
    pub landed: Cycle,
    /// The initiator knows that it is.
    pub acked: Cycle,
}

impl Times {
    /// The same course, with all that happens after the call this much later.
    #[inline(always)]
    pub fn delayed(self, delay: Cycle) -> Self {
        Self { sent: self.sent + delay, landed: self.landed + delay, acked: self.acked + delay, ..self }
    }

    /// Issues one more packet, once the network has `accepted` the last.
    pub(super) fn issue(&mut self, accepted: Cycle, cycles: Cycle) {
        self.held += accepted.saturating_sub(self.issued);
        self.issued = self.issued.max(accepted) + cycles;
    }

    pub(super) fn at(now: Cycle) -> Self {
        Self { issued: now, held: 0, sent: now, landed: now, acked: now }
    }
}
