//! The files that an example can write about its launch.

use std::path::PathBuf;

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
