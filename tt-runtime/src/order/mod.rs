//! Happens-before: which accesses to memory and semaphores a program orders, whatever the schedule.
//!
//! Each kernel on each core is a thread with a vector [`Clock`]. Buffers and semaphores carry clocks between threads.
//! A transfer starts after what its kernel has done, and ends only when someone has observed its [`Channels`] entry:
//! the kernel at a barrier, or the receiver of a flag that travels behind it.

mod channel;
mod clock;
mod shadow;
mod signals;

pub(crate) use channel::{Access, AccessKind, ChannelId, Channels, Mark, Stamp};
pub(crate) use clock::{Clock, ROLES, Thread};
pub(crate) use shadow::{Order, Shadow};
pub(crate) use signals::{Change, Foresight, Predicate, Race, Signal, Signals};
