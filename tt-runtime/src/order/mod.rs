//! Happens-before: which accesses to memory and semaphores a program orders, whatever the schedule.
//!
//! Each kernel on each core is a thread with a vector [`Clock`], and a compute kernel's packer is one more. Buffers
//! and semaphores carry clocks between threads.
//! A transfer starts after what its kernel has done, and ends only when someone has observed its [`Channels`] entry:
//! the kernel at a barrier, or the receiver of a flag that travels behind it.

mod channel;
mod clock;
mod compute;
mod lane;
mod shadow;
mod signals;

pub(crate) use channel::{Access, AccessKind, ChannelId, Channels, Mark, Stamp};
pub(crate) use clock::{CORE_THREADS, Clock, Thread, kernel_of, packer_of};
pub use compute::ComputeSync;
pub(crate) use shadow::{Conflict, Order, Shadow};
pub(crate) use signals::{Change, LaterSignals, Predicate, Race, Signal, Signals};
