//! The files that an example can write about its launch.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use tt_ops::{Mesh, Topology};
use tt_runtime::Report;

use crate::Result;

/// Where to write a launch's timeline and its page.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Outputs {
    /// Write a timeline that opens in ui.perfetto.dev
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,

    /// Write an HTML page: load on the chip, buffers, and cycles by source line
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
}

impl Outputs {
    /// Whether the launch has to record its timeline.
    pub fn any(&self) -> bool {
        self.trace.is_some() || self.report.is_some()
    }

    /// Opens a mesh, and gives a function that writes the files for the longest launch of its collectives so far.
    pub fn mesh(self, topology: Topology) -> Result<(Mesh, impl Fn() -> Result)> {
        let (longest, trace) = (Arc::new(Mutex::new(None::<Report>)), self.any());
        let kept = Arc::clone(&longest);
        let mesh = Mesh::with_runner(topology, move |cluster, _, launches| {
            let report = cluster.run(launches.into_iter().map(|launch| launch.trace(trace)))?;
            let mut kept = kept.lock().unwrap_or_else(PoisonError::into_inner);
            *kept = kept.take().into_iter().chain([report.clone()]).max_by_key(Report::cycles);
            Ok(report)
        })?;
        Ok((mesh, move || match &*longest.lock().unwrap_or_else(PoisonError::into_inner) {
            Some(report) => self.write(report),
            None if trace => Err("one chip needs no collective, so there is no launch to show".into()),
            None => Ok(()),
        }))
    }

    /// Writes the files that were asked for.
    pub fn write(&self, report: &Report) -> Result {
        if let Some(path) = &self.trace {
            report.save_trace(path)?;
            eprintln!("wrote {}", path.display());
        }
        if let Some(path) = &self.report {
            report.save_html(path)?;
            eprintln!("wrote {}", path.display());
        }
        Ok(())
    }
}
