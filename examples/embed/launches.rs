//! Exporting the encoder's launches, and keeping the slowest.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tt_export::{Export, Recorder};
use tt_ops::{Context, Device, Report};

/// What is done with the launches of a context. It can change between them.
#[derive(Default)]
pub struct Launches {
    /// Whether they record their timelines.
    pub trace: bool,
    /// The folder in which each gets a subfolder.
    pub export: Option<PathBuf>,
    pub exported: usize,
    pub recorder: Recorder,
    /// Of those with a timeline, the operation and its report.
    pub slowest: Option<(String, Report)>,
}

#[derive(Clone, Default)]
pub struct Watcher(Arc<Mutex<Launches>>);

impl Watcher {
    pub fn launches(&self) -> MutexGuard<'_, Launches> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn context(&self, device: Device) -> Context {
        let watcher = self.clone();
        Context::with_runner(device, move |device, operation, launch| {
            let mut launches = watcher.launches();
            let launch = launch.trace(launches.trace);
            let report = if let Some(folder) = &launches.export {
                let (export, report) = Export::with_run(device, launch)?;
                export.write(folder.join(format!("{:03}-{operation}", launches.exported)))?;
                launches.exported += 1;
                report
            } else {
                launches.recorder.run(device, launch)?
            };
            if launches.trace && launches.slowest.as_ref().is_none_or(|(_, other)| other.cycles() < report.cycles()) {
                launches.slowest = Some((operation.into(), report.clone()));
            }
            Ok(report)
        })
    }
}
