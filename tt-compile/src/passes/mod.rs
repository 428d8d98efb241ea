//! From a model's graph to one that the device can run. Each pass makes a new graph.

mod device_types;
mod wide_integers;

use tt_runtime::Result;

use crate::{Graph, Options};

/// The graph that is scheduled. Its elements are `F32`, `Bf16`, `I32`, `U32` and `Bool`.
pub(crate) fn prepare(model: &Graph, options: &Options) -> Result<Graph> {
    device_types::convert(model, options.floats)?.trimmed()
}
