//! The barrier rule: what a kernel may do with memory that one of its transfers is still using.
//!
//! A transfer uses memory at its ends, and each end is in use until a barrier of its own kind has returned. The checks
//! at compile time and the engine both take the rule from here.

use crate::Code;
use crate::ir::{Barrier, Side};

/// One end of a transfer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TransferEnd {
    /// What a read takes its bytes from.
    ReadSource,
    /// What a read or a zero fill writes.
    ReadTarget,
    /// What a write, a multicast or a remote set takes its bytes from.
    WriteSource,
    /// What a write, a multicast or a remote set writes.
    WriteTarget,
    /// The semaphore that an increment changes.
    IncrementTarget,
    /// The payload of a packet for the fabric. Once it has left, the router answers for the rest.
    PacketSource,
}

impl TransferEnd {
    /// The weakest barrier after which this end is free.
    #[inline]
    pub const fn barrier(self) -> Barrier {
        match self {
            Self::ReadSource | Self::ReadTarget => Barrier::Read,
            Self::WriteSource | Self::PacketSource => Barrier::Flush,
            Self::WriteTarget => Barrier::Write,
            Self::IncrementTarget => Barrier::Atomic,
        }
    }

    /// Whether this end is free after `barrier`. A write that has landed has also left.
    #[inline]
    pub fn is_freed_by(self, barrier: Barrier) -> bool {
        barrier == self.barrier() || (barrier, self.barrier()) == (Barrier::Write, Barrier::Flush)
    }

    /// Whether the transfer changes the memory at this end.
    #[inline]
    pub const fn is_target(self) -> bool {
        match self {
            Self::ReadTarget | Self::WriteTarget | Self::IncrementTarget => true,
            Self::ReadSource | Self::WriteSource | Self::PacketSource => false,
        }
    }

    /// Whether a page that is in use as this end must not be pushed (at the back) or popped (at the front).
    ///
    /// A consumer only reads, so a page that is still being sent may be pushed.
    #[inline]
    pub fn forbids_advance(self, side: Side) -> bool {
        side == Side::Front || self.is_target()
    }

    /// The error for touching this end too early.
    pub const fn code(self) -> Code {
        if self.is_target() { Code::ReadInFlight } else { Code::SourceInFlight }
    }
}
