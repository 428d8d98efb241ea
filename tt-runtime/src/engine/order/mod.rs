//! Order: what is sure to have happened before an effect, whatever the schedule.
//!
//! The algorithms are in [`crate::order`], which knows nothing of a launch. This job gives each kernel its clocks, each
//! page its shadow and each router its channels. It knows no cycle and no byte of data.

mod clocks;
mod cursors;
mod fabric;
mod shadows;

pub(super) use clocks::KernelClocks;
pub(super) use cursors::CursorHistory;
pub(super) use fabric::FabricOrder;
pub(super) use shadows::Shadows;
