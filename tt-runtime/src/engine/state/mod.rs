//! What changes during a run, and who owns it.
//!
//! | Type | Holds | Who may change it |
//! |---|---|---|
//! | [`Task`] | one kernel on one core: its registers, ports, clocks and DST | that kernel |
//! | [`CoreState`] | a core's buffers, with their L1, and its semaphores | its kernels, and transfers that reach it |
//! | [`Shared`] | the tensors, the NoCs, the fabric and the event queue | effects that leave their core |
//! | [`HostState`] | what a run collects: mistakes, counters, steps of math | the host thread that runs the task |
//!
//! Each is made of parts that belong to one of the four jobs. A core's tasks are kept beside its [`CoreState`] and not
//! in it, so that a transfer can hold its own task together with any core.
//!
//! Tensors are changed only in this copy, so a run that fails leaves them as they were.

mod core;
mod faults;
mod host;
mod shared;
mod task;

pub(super) use self::core::{Buffer, CoreState, Handover, OwnCore, SemaphoreAt};
pub(super) use self::faults::Faults;
pub(crate) use self::faults::Unchecked;
pub(super) use self::host::HostState;
pub(super) use self::shared::{Arrival, Cargo, Fabric, Moved, Shared, World};
pub(super) use self::task::{Stream, Task, TaskStatus, Wait};
use super::address::AreaId;
use super::data::{Area, Areas};
use crate::launch::CoreId;
use crate::order::{Channels, Shadows};

/// The pages of a buffer on one core, or of a tensor.
pub(super) struct Storage<'p> {
    pub area: Area<'p>,
    pub shadows: Shadows,
}

/// The memory that an effect can reach: that of its own core, or all of it.
pub(super) trait Memory<'p>: Areas<'p> {
    /// The shadows of an area, with the channels that say which of their transfers are over.
    fn shadows(&mut self, area: AreaId) -> (&mut Shadows, &Channels);

    /// The core of a buffer that is within reach, with the same channels.
    fn core(&mut self, core: CoreId) -> (&mut CoreState<'p>, &Channels);
}
