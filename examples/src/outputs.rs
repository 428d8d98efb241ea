//! The files that an example can write about its launch.

use std::fs::File;
use std::io;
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
        save(&self.trace, |file| report.write_trace(file))?;
        save(&self.report, |file| report.write_html(file))
    }
}

fn save(path: &Option<PathBuf>, write: impl FnOnce(File) -> io::Result<()>) -> Result {
    let Some(path) = path else { return Ok(()) };
    File::create(path).and_then(write).map_err(|error| format!("cannot write {}: {error}", path.display()))?;
    eprintln!("wrote {}", path.display());
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_cannot_be_written_is_named() {
        let error = save(&Some("no/such/folder/trace.json".into()), |_| Ok(())).unwrap_err().to_string();
        assert!(error.starts_with("cannot write no/such/folder/trace.json: "), "{error}");
    }
}
