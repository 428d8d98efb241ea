//! From a model's graph to one that the device can run. Each pass makes a new graph.

mod device_types;
mod recognise;
mod split_signs;
mod wide_integers;

use tt_runtime::Result;

pub(crate) use self::recognise::trimmed;
use crate::{Graph, Options};

/// The graph that is scheduled. Its elements are `F32`, `Bf16`, `I32`, `U32` and `Bool`.
pub(crate) fn prepare(model: &Graph, options: &Options) -> Result<Graph> {
    // Narrowing comes last, since it rounds the constants by which operations are recognised.
    let recognised = options.fuses.then(|| recognise::recognise(model)).transpose()?;
    let graph = device_types::convert(recognised.as_ref().unwrap_or(model), options.floats)?;
    // Without fusion, the library splits the signs.
    if options.splits_signs && options.fuses { split_signs::split_signs(&graph)?.trimmed() } else { graph.trimmed() }
}
