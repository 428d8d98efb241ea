//! The effects of a kernel. Each only coordinates: it finds its memory, and then asks protocol, order, timing and data.

mod access;
pub(super) mod on_core;
pub(super) mod shared;
mod sharing;
