//! What a host uses to describe a launch. `tt-runtime` runs it.

mod core_set;
mod launch;
mod per_core;
pub(crate) mod plan;
mod wiring;

pub use core_set::CoreSet;
pub use launch::Launch;
pub use per_core::{PerCore, split};
pub use wiring::{BufferDef, SemaphoreDef, TensorArg};
