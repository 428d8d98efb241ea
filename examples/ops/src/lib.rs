//! What the examples that use `tt-ops` share.

#[cfg(feature = "embed")]
pub mod models;
mod profile;

use std::sync::{Arc, Mutex, PoisonError};

use tt_examples::{Outputs, Result};
use tt_ops::{Mesh, Report, Topology};

pub use self::profile::ProfileOutputs;

/// Opens a mesh, and gives a function that writes `outputs` for the longest launch of its collectives so far.
pub fn open_mesh(topology: Topology, outputs: Outputs) -> Result<(Mesh, impl Fn() -> Result)> {
    let trace = outputs.any();
    let longest = Arc::new(Mutex::new(None::<Report>));
    let shared = Arc::clone(&longest);
    let mesh = Mesh::with_runner(topology, move |cluster, _, launches| {
        let report = cluster.run(launches.into_iter().map(|launch| launch.trace(trace)))?;
        let mut longest = shared.lock().unwrap_or_else(PoisonError::into_inner);
        if longest.as_ref().is_none_or(|longest| longest.cycles() <= report.cycles()) {
            *longest = Some(report.clone());
        }
        Ok(report)
    })?;
    let write_outputs = move || match &*longest.lock().unwrap_or_else(PoisonError::into_inner) {
        Some(report) => outputs.write(report),
        None if trace => Err("one chip needs no collective, so there is no launch to show".into()),
        None => Ok(()),
    };
    Ok((mesh, write_outputs))
}
