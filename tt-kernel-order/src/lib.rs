//! The rules by which kernels wait for each other, and what that orders. The engine and the compile-time check of
//! several cores both drive them, so the two cannot disagree about a race.
//!
//! This crate is an implementation detail: depend on `tt-kernel`.
//!
//! [`Ring`], [`Counter`] and [`Ports`] count pages, signals and transfers. The rest is happens-before: which accesses
//! to memory and semaphores a program orders, whatever the schedule.
//!
//! # Algorithm
//!
//! Each kernel on each core is a [`Thread`], and a compute kernel's packer is one more. A thread counts *epochs*: it
//! starts a new one whenever it tells another thread something, by a push, a pop or a signal. Its vector [`Clock`] has
//! the latest epoch that it knows of each thread. Whoever receives the push or the signal joins the sender's clock into
//! its own.
//!
//! An [`Access`] by the kernel itself is stamped with its epoch, and is over for anyone whose clock has that. A transfer
//! is over only once someone has seen it complete: its kernel at a barrier, or the receiver of a flag that travels
//! behind it. So it is stamped with a batch of one of the [`Channels`], which remember who saw that batch end, and when.
//!
//! Each page has a [`Shadow`]: the last write to each byte, and the reads since. A new access races with one of those if
//! either writes and the earlier is not over for the new one's thread.
//!
//! A wait on a semaphore may be passed by several senders. [`Signals`] gives it only the order that all ways to pass it
//! have in common, which `lane` works out for sums of increments.
//!
//! # Invariants
//!
//! - A clock gains only what holds on every schedule. So one run finds the races of all schedules.
//! - Nothing here knows a cycle, a byte of data or a launch.
//! - Epochs start at 1, so a clock's 0 means that it has heard nothing of that thread.
#![allow(missing_docs, reason = "the crate is internal, and documents what a name does not say")]

pub mod wording;

mod cells;
mod channel;
mod clock;
mod compute;
mod counter;
mod cursors;
mod fabric;
mod kernel_clocks;
mod lane;
mod port;
mod ring;
mod shadow;
mod shadows;
mod signals;

pub use cells::Cells;
pub use channel::{Access, AccessKind, ChannelId, Channels, Mark, Site, Stamp};
pub use clock::{CORE_THREADS, Clock, CoreId, Thread};
pub use compute::ComputeSync;
pub use counter::Counter;
pub use cursors::CursorHistory;
pub use fabric::FabricOrder;
pub use kernel_clocks::KernelClocks;
pub use port::{Destination, Ports, Traffic, Via};
pub use ring::{Progress, Ring, WrongCursor};
pub use shadow::{Conflict, Order, Shadow};
pub use shadows::Shadows;
pub use signals::{BitField, Change, LaterSignals, Predicate, Race, Signal, Signals};

/// The outcome of an operation that may break a rule. The error has no label for the operation itself.
pub type Checked<T = ()> = Result<T, Box<tt_kernel_ir::Diagnostic>>;
